"""`rigctl seat`."""

import os
import signal

import click

from rigctl.api.base import Page
from rigctl.api.control import ControlApi, Whoami
from rigctl.api.seat import Retired, Seat, SeatApi, SeatLoad
from rigctl.cli.commands import Cli, handwritten, shows
from rigctl.cli.text import say, table
from rigctl.errors import NotFound
lazy from rigctl.cli.route import attach_this_process


@shows(SeatApi.add)
def show_added(reply: Page[Seat]) -> None:
    say("Seats ready: " + ", ".join(seat.name for seat in reply.items))


@shows(SeatApi.list)
def show_seats(reply: Page[SeatLoad]) -> None:
    table(
        ("seat", "kind", "lead", "last seen", "pending", "in progress", "blocked"),
        (
            (
                s.name,
                "retired" if s.retired else s.kind,
                s.lead,
                s.last_seen,
                s.pending,
                s.in_progress,
                s.blocked,
            )
            for s in reply.items
        ),
        "No seats.",
    )


@shows(SeatApi.retire)
def show_retired(reply: Retired) -> None:
    say(f"{reply.seat.name} retired; open rows moved to {reply.to}: {reply.moved}")


@handwritten(
    "seat.run",
    click.Argument(["seat"]),
    click.Argument(["command"], nargs=-1, required=True),
    click.Option(
        ["--tmux"], is_flag=True, help="Nudge it through this tmux pane when it has news."
    ),
)
def run_as(cli: Cli, seat: str, command: tuple[str, ...], tmux: bool) -> None:
    """Start a program as a seat, with RIG_SEAT and RIG_WORKER set.

    Put -- before the program. The worker name is new each time unless you give --worker.
    """
    cli.seat = seat
    name = cli.call(ControlApi.whoami, Whoami()).seat
    if tmux:
        attach_this_process(cli, name)
    identity = {"RIG_SEAT": name, "RIG_WORKER": cli.worker or f"w-{os.urandom(3).hex()}"}
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    try:
        os.execvpe(command[0], command, os.environ | identity)
    except OSError as error:
        raise NotFound("not_found", f"cannot run {command[0]}: {error.strerror}") from None
