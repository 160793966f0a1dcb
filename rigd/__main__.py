"""The `rigd` command."""

import asyncio
import gc
import logging
import os
import resource
import signal
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler

import click
import uvloop
from msgspec import json

from rigctl import __version__
from rigctl.errors import RigError, Unavailable
from rigctl.home import Home

log = logging.getLogger("rigd")


@click.group()
@click.version_option(__version__, prog_name="rigd")
def main() -> None:
    """The coordination daemon. `rigctl` starts it when it is first needed."""


@main.command()
@click.option("--ready-fd", type=int, hidden=True)  # closed once serving, or given the error
def run(ready_fd: int | None) -> None:
    """Run the daemon in the foreground, until SIGTERM or Ctrl-C."""
    os.umask(0o077)
    try:
        try:
            uvloop.run(_serve(Home(), ready_fd))
        except OSError as error:
            raise Unavailable("start_failed", f"the daemon could not start: {error}") from error
    except RigError as error:
        if ready_fd is None:
            click.echo(f"rigd: {error}" + (f"\n  {error.hint}" if error.hint else ""), err=True)
        else:
            os.write(ready_fd, json.encode(error.as_json() | {"status": error.status}))
        sys.exit(error.exit_code)


async def _serve(home: Home, ready_fd: int | None) -> None:
    from rigd import config
    from rigd.server.daemon import running

    home.create()
    _set_up_logging(home, echo=ready_fd is None)
    _allow_many_connections()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(home, config.load(home)) as service:
        # What was made at start-up lives for good, and requests make almost no cycles.
        gc.freeze()
        gc.set_threshold(20_000)
        store = service.store.engine.description
        log.info("rigd %s is serving on %s, with the store %s", __version__, home.socket(), store)
        if ready_fd is not None:
            with suppress(BrokenPipeError):
                os.write(ready_fd, b"{}")
            os.close(ready_fd)
        await stop.wait()
    log.info("stopped")


def _set_up_logging(home: Home, *, echo: bool) -> None:
    handlers: list[logging.Handler] = [
        RotatingFileHandler(home.log, maxBytes=5 << 20, backupCount=3, encoding="utf-8")
    ]
    if echo:
        handlers.append(logging.StreamHandler())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    log.setLevel(logging.INFO)


def _allow_many_connections() -> None:
    """Each waiting seat holds a connection, and the usual limit on open files is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))


if __name__ == "__main__":
    main()
