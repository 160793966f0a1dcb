"""The entry point of `rigctl`: it runs one command and turns every failure into a message."""

import gc
import os
import sys
from contextlib import suppress
lazy import json

lazy import click

from rigctl import __version__
from rigctl.errors import RigError
lazy from rigctl.api.control import ControlApi, Whoami
lazy from rigctl.cli import text
lazy from rigctl.cli.commands import Cli
lazy from rigctl.cli.completion import complete
lazy from rigctl.cli.tree import root

USAGE, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def main() -> None:
    # Collecting garbage during imports, and tidying the interpreter at exit, take a fifth of a
    # command's time. So a command must close what it opens: no `atexit` handler runs.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        code = BROKEN_PIPE
    sys.stderr.flush()
    os._exit(code)


def run(arguments: list[str]) -> int:
    if instruction := os.environ.get("_RIGCTL_COMPLETE"):
        return complete(root(), instruction)
    cli = Cli()
    try:
        code = root().main(arguments, "rigctl", standalone_mode=False, obj=cli)
        _afterwards(cli)
        return code if isinstance(code, int) else 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return USAGE
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f"{context.command_path if context else 'rigctl'} --help"
        _complain(RigError("usage", error.format_message(), hint), "--json" in arguments)
        return USAGE
    except click.Abort, KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        raise
    except Exception as error:
        if not isinstance(error, RigError):
            if os.environ.get("RIG_DEBUG"):
                raise
            cause = f"{type(error).__name__}: {error}"
            error = RigError("internal", cause, "for a traceback, set RIG_DEBUG=1")
        _complain(error, cli.json)
        return error.exit_code


def _complain(error: RigError, as_json: bool) -> None:
    if as_json:
        print(json.dumps(error.as_json()))
    else:
        hint = f"\n  {text.one_line(error.hint)}" if error.hint else ""
        text.warn(f"rigctl: {text.one_line(error.message)} ({error.code}){hint}")


def _afterwards(cli: Cli) -> None:
    """Tell of a daemon from another version, and tell a person what waits on them."""
    if "transport" not in vars(cli) or cli.transport.daemon_version is None:
        return
    if (theirs := cli.transport.daemon_version) != __version__:
        text.warn(f"rigctl is {__version__} and the daemon is {theirs}: rigctl daemon stop")
    elif os.isatty(2) and os.isatty(0) and not (cli.json or cli.quiet):
        cli.transport.endpoint.autostart, cli.transport.endpoint.retry_for = False, 0
        with suppress(RigError):
            if count := cli.call(ControlApi.whoami, Whoami()).waiting_on_you:
                text.warn(f"{count} waiting on you: rigctl brief")
