"""The `rigd` command."""

import asyncio
import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import click
import uvloop
from msgspec import json, structs

from rigctl import __version__
from rigctl.durations import milliseconds
from rigctl.errors import RigError, Unavailable
from rigctl.home import Home
from rigctl.process import CALLER_VARIABLES
lazy from rigctl.cli.text import clean
lazy from rigctl.findings import report_of
lazy from rigd import config, logs
lazy from rigd.checkup import findings
lazy from rigd.domain import seats, tokens
lazy from rigd.model.seat import HUMAN
lazy from rigd.restore import restore
lazy from rigd.server.daemon import own_store, running

log = logging.getLogger("rigd")
PATH = click.Path(dir_okay=False, resolve_path=True)


@click.group()
@click.version_option(__version__, prog_name="rigd")
def main() -> None:
    """The coordination daemon. `rigctl` starts it when it is first needed."""
    os.umask(0o077)
    for name in CALLER_VARIABLES:  # verifiers and notify commands would inherit them
        os.environ.pop(name, None)


@main.command()
@click.option("--listen", metavar="HOST:PORT", help="Also serve remote seats, who need tokens.")
@click.option("--tls-cert", type=PATH, help="Its certificate chain, needed off loopback.")
@click.option("--tls-key", type=PATH, help="The certificate's private key.")
@click.option("--ready-fd", type=int, hidden=True)  # closed once serving, or given the error
def run(ready_fd: int | None, **settings: str | None) -> None:
    """Run the daemon in the foreground, until SIGTERM or Ctrl-C."""
    given = {name: value for name, value in settings.items() if value is not None}
    _finish(_serve(Home(), given, ready_fd), ready_fd)


@main.command("admin-token")
@click.option("--expires", metavar="DURATION", help="How long it lasts, if not for good.")
def admin_token(expires: str | None) -> None:
    """Print a new admin token for human@host: the first one, or when all are lost.

    It writes straight to the store, so this home's daemon must be stopped.
    """
    _finish(_admin_token(Home(), expires))


@main.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def check(as_json: bool) -> None:
    """Check the config, certificate and store, and change nothing. `rigctl doctor` does more."""
    report = report_of(list(findings(Home())))
    click.echo(json.encode(report) if as_json else clean("\n".join(map(str, report.findings))))
    sys.exit(0 if report.ok else 1)


@main.command("restore", hidden=True)
@click.argument("file")
@click.option("--json", is_flag=True, expose_value=False)
def restore_store(file: str) -> None:
    """The work of `rigctl restore`."""

    async def work(home: Home) -> None:
        click.echo(json.encode(await restore(home, config.load(home), file)))

    _finish(work(Home()), sys.stdout.fileno(), ("restore_failed", f"cannot restore {file}"))


def _finish(
    work: Coroutine[Any, Any, None],
    report_fd: int | None = None,
    failure: tuple[str, str] = ("start_failed", "the daemon could not start"),
) -> None:
    """Run a command. An error goes to `report_fd` as JSON, or else to standard error."""
    try:
        try:
            uvloop.run(work)
        except RigError:
            raise
        except Exception as error:
            if not isinstance(error, OSError):
                log.exception("%s", failure[1])
            raise Unavailable(failure[0], f"{failure[1]}: {error}") from error
    except RigError as error:
        if report_fd is None:
            click.echo(f"rigd: {error}" + (f"\n  {error.hint}" if error.hint else ""), err=True)
        else:
            os.write(report_fd, json.encode(error.as_json() | {"status": error.status}))
        sys.exit(error.exit_code)


async def _serve(home: Home, settings: dict[str, str], ready_fd: int | None) -> None:
    home.create()
    logs.set_up(home, background=ready_fd is not None)
    _allow_many_connections()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(home, structs.replace(config.load(home), **settings)) as service:
        # What was made at start-up lives for good, and requests make almost no cycles.
        gc.freeze()
        gc.set_threshold(20_000)
        store = service.store.engine.description
        places = " and ".join(filter(None, (home.socket(), service.url)))
        log.info("rigd %s is serving on %s, with the store %s", __version__, places, store)
        if ready_fd is not None:
            with suppress(BrokenPipeError):
                os.write(ready_fd, b"{}")
            os.close(ready_fd)
        await stop.wait()
    log.info("stopped")


async def _admin_token(home: Home, expires: str | None) -> None:
    span = None if expires is None else milliseconds(expires, "--expires")
    async with own_store(home, config.load(home)) as store:
        await store.writer.write(seats.ensure_human)
        issued = await store.writer.write(
            lambda tx: tokens.mint(tx, HUMAN, "admin", expires_at=span and tx.now + span)
        )
    click.echo(issued.secret)


def _allow_many_connections() -> None:
    """Each waiting seat holds a connection, and the usual limit on open files is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))


if __name__ == "__main__":
    main()
