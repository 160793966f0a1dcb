"""`rigctl route`."""

import os
from typing import Any

from rigctl.api.base import Page
from rigctl.api.route import Attached, AttachPane, Route, RouteApi, Tried
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.text import say, table
from rigctl.errors import invalid


@shows(RouteApi.list)
def show_routes(reply: Page[Route]) -> None:
    table(
        ("route", "kind", "seat", "state", "unsent", "last sent", "retry", "error"),
        (
            (r.name, r.kind, r.seat, r.state, r.unsent, r.sent_at, r.retry_at, r.error)
            for r in reply.items
        ),
        "No routes.",
    )


@shows(RouteApi.test)
def show_tried(reply: Tried) -> None:
    say(f"{reply.name} took a test message")


@shows(RouteApi.attach, RouteApi.detach)
def show_attached(reply: Attached) -> None:
    say(f"{reply.seat} is " + (f"nudged in pane {reply.pane}" if reply.pane else "not nudged"))


def tmux_socket() -> str:
    """The server that `tmux` would talk to from here. The daemon's environment may differ."""
    inside = os.environ.get("TMUX", "").rsplit(",", 2)[0]
    return inside or f"{os.environ.get('TMUX_TMPDIR') or '/tmp'}/tmux-{os.getuid()}/default"


@runs(RouteApi.attach)
def attach(cli: Cli, fields: dict[str, Any]) -> None:
    fields.setdefault("socket", tmux_socket())
    cli.run(RouteApi.attach, AttachPane(**fields))


def attach_this_process(cli: Cli, seat: str) -> None:
    """For a process that is about to become the seat's agent."""
    pane = os.environ.get("TMUX_PANE")
    if not pane:
        raise invalid("--tmux works only inside a tmux pane")
    cli.call(RouteApi.attach, AttachPane(seat, pane, tmux_socket(), os.getpid()))
