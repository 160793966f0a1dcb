"""`rigctl daemon`."""

import os
from collections import deque
from contextlib import suppress
from typing import Any

import click

from rigctl import process
from rigctl.api.daemon import DaemonApi, DaemonReply, Status
from rigctl.cli.commands import Cli, handwritten, runs, shows
from rigctl.cli.text import say
from rigctl.errors import Denied, NotFound, Unavailable, invalid
from rigctl.home import Home
from rigctl.transport import not_responding

STATUS_TIMEOUT = 5


def local_home(what: str) -> Home:
    """With `RIG_URL` set, acting on this machine's daemon would be acting on the wrong one."""
    if os.environ.get("RIG_URL"):
        raise invalid(
            f"RIG_URL names a remote daemon, and {what} works only on this machine's",
            "run it on the daemon's machine, or unset RIG_URL",
        )
    return Home()


def probe(cli: Cli, **fields: Any) -> DaemonReply:
    """Ask the daemon for its status, without starting it or waiting long."""
    endpoint = cli.transport.endpoint
    endpoint.autostart, endpoint.retry_for = False, 0.1
    endpoint.timeout = min(endpoint.timeout, STATUS_TIMEOUT)
    try:
        return cli.call(DaemonApi.status, Status(**fields))
    except Unavailable as error:
        local = error.code == "not_running" and not endpoint.remote
        if local and (pid := process.lock_holder(endpoint.home)):
            raise not_responding(f"pid {pid} holds its lock but takes no connections") from None
        raise


@shows(DaemonApi.status)
def show_status(reply: DaemonReply) -> None:
    daemon = reply.daemon
    remote = f", listening on {daemon.url}" if daemon.url else ""
    say(f"rigd {daemon.version} is running: pid {daemon.pid}, store {daemon.store}{remote}")


@runs(DaemonApi.status)
def status(cli: Cli, fields: dict[str, Any]) -> None:
    cli.show(DaemonApi.status, probe(cli, **fields))


@handwritten("daemon.start")
def start(cli: Cli) -> None:
    """Start the daemon in the background, unless it is running."""
    home = local_home("daemon start")
    cli.transport.endpoint.autostart = True
    try:
        cli.run(DaemonApi.status, Status())
    except Denied as refusal:
        if refusal.code != "token_required":
            raise
        pid = process.lock_holder(home)
        cli.report({"daemon": {"pid": pid}}, f"rigd is running: pid {pid}; it requires tokens")


@handwritten("daemon.stop")
def stop(cli: Cli) -> None:
    """Stop the daemon once it has finished the writes that it has taken."""
    pid = process.stop(local_home("daemon stop"))
    line = f"Stopped the daemon (pid {pid})." if pid else "The daemon is not running."
    cli.report({"stopped": pid is not None, "pid": pid}, line)


@handwritten(
    "daemon.logs",
    click.Option(["-n", "--lines"], type=click.IntRange(1), default=100, help="How many lines."),
)
def logs(cli: Cli, lines: int) -> None:
    """Print the end of the daemon's log."""
    path = local_home("daemon logs").log
    if not os.path.exists(path):
        raise NotFound("not_found", f"there is no log at {path}", "rigctl daemon start")
    last: deque[str] = deque(maxlen=lines)
    for part in (f"{path}.1", path):  # it may just have been rotated
        with suppress(FileNotFoundError), open(part, encoding="utf-8", errors="replace") as log:
            last.extend(line.rstrip("\n") for line in log)
    cli.report({"path": path, "lines": list(last)}, "\n".join(last))
