"""`rigctl daemon`."""

from collections import deque
from typing import Any

import click

from rigctl import process
from rigctl.api.daemon import DaemonApi, DaemonReply, Status
from rigctl.cli.commands import Cli, handwritten, runs, shows
from rigctl.cli.text import say
from rigctl.errors import NotFound, Unavailable
from rigctl.home import Home
from rigctl.transport import not_responding

STATUS_TIMEOUT = 5


@shows(DaemonApi.status)
def show_status(reply: DaemonReply) -> None:
    daemon = reply.daemon
    remote = f", listening on {daemon.url}" if daemon.url else ""
    say(f"rigd {daemon.version} is running: pid {daemon.pid}, store {daemon.store}{remote}")


@runs(DaemonApi.status)
def status(cli: Cli, fields: dict[str, Any]) -> None:
    endpoint = cli.transport.endpoint
    endpoint.autostart, endpoint.retry_for = False, 0.1
    endpoint.timeout = min(endpoint.timeout, STATUS_TIMEOUT)
    try:
        cli.run(DaemonApi.status, Status(**fields))
    except Unavailable as error:
        if error.code == "not_running" and (pid := process.lock_holder(endpoint.home)):
            raise not_responding(f"pid {pid} holds its lock but takes no connections") from None
        raise


@handwritten("daemon.start")
def start(cli: Cli) -> None:
    """Start the daemon in the background, unless it is running."""
    cli.transport.endpoint.autostart = True
    cli.run(DaemonApi.status, Status())


@handwritten("daemon.stop")
def stop(cli: Cli) -> None:
    """Stop the daemon once it has finished the writes that it has taken."""
    pid = process.stop(Home())
    line = f"Stopped the daemon (pid {pid})." if pid else "The daemon is not running."
    cli.report({"stopped": pid is not None, "pid": pid}, line)


@handwritten(
    "daemon.logs",
    click.Option(["-n", "--lines"], type=click.IntRange(1), default=100, help="How many lines."),
)
def logs(cli: Cli, lines: int) -> None:
    """Print the end of the daemon's log."""
    path = Home().log
    try:
        with open(path, encoding="utf-8", errors="replace") as log:
            last = [line.rstrip("\n") for line in deque(log, lines)]
    except FileNotFoundError:
        raise NotFound("not_found", f"there is no log at {path}", "rigctl daemon start") from None
    cli.report({"path": path, "lines": last}, "\n".join(last))
