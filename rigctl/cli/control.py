"""How the overseeing verbs of `rigctl queue` are shown."""

from rigctl.api.control import ControlApi, Position
from rigctl.cli.commands import shows
from rigctl.cli.queue import show_moved, show_rows
from rigctl.cli.text import say

shows(
    *(ControlApi.fallback, ControlApi.cancel, ControlApi.retry, ControlApi.expire),
    *(ControlApi.exhaust, ControlApi.revoke, ControlApi.requeue),
)(show_moved)
shows(ControlApi.overdue, ControlApi.undelivered)(show_rows)


@shows(ControlApi.whoami)
def show_position(me: Position) -> None:
    worker = f", worker {me.worker}" if me.worker else ""
    powers = ", controller" if me.controller else ""
    say(f"{me.seat} ({me.kind}{worker}, {me.auth}{powers}) in {me.rig or 'every rig'}")
    say(
        f"{me.pending} pending, {me.in_progress} in progress, {me.blocked} blocked, "
        f"{me.notices} notice{'' if me.notices == 1 else 's'}"
    )
