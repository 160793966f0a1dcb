"""`rigctl wait`, `ack` and `brief`. A notice is confirmed only after it has been printed."""

from contextlib import suppress
from typing import Any

import click

from rigctl.api.base import Page
from rigctl.api.notice import Brief, Briefing, Confirm, Counted, Notice, NoticeApi, Trail, Wait
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.text import ago, facts, one_line, say
from rigctl.errors import Denied

TIMED_OUT = 7


@shows(NoticeApi.wait, NoticeApi.list)
def show_notices(reply: Page[Notice]) -> None:
    for notice in reply.items:
        priority = "" if notice.priority == "routine" else f", {notice.priority}"
        # With no `#` before it: in a script, `rigctl ack #7` would acknowledge everything.
        say(f"{notice.id} [{notice.kind}{priority}] {one_line(notice.text)}")
    if not reply.items:
        say("No notices.")


@shows(NoticeApi.ack)
def show_acknowledged(reply: Counted) -> None:
    say(f"Acknowledged: {reply.count}")


@shows(NoticeApi.brief)
def show_brief(reply: Briefing) -> None:
    say(reply.text)


@shows(NoticeApi.trail)
def show_trail(trail: Trail) -> None:
    say(f"{trail.item_id} {trail.state} for {trail.destination}")
    told = [
        f"{n.seat}: {n.kind}, {f'read {ago(n.delivered_at)}' if n.delivered_at else 'unread'}"
        for n in trail.outstanding
    ]
    facts(
        [
            ("stored", trail.stored_at),
            ("delivered", trail.delivered_at or "-"),
            ("acknowledged", trail.acknowledged_at or "-"),
            ("claimed", trail.claimed_at or "-"),
            ("ladder", f"rung {trail.rung}" if trail.rung else None),
            ("outstanding", "\n".join(told) or None),
        ]
    )


def confirm(cli: Cli, ids: list[int]) -> None:
    if ids and not cli.quiet:  # -q shows too little to count as telling
        with suppress(Denied):  # one who may only read leaves them for one who may act
            cli.call(NoticeApi.confirm, Confirm(ids))


@runs(NoticeApi.wait)
def wait(cli: Cli, fields: dict[str, Any]) -> None:
    reply = cli.run(NoticeApi.wait, Wait(**fields))
    if not reply.items:
        raise click.exceptions.Exit(TIMED_OUT)
    confirm(cli, [notice.id for notice in reply.items])


@runs(NoticeApi.brief)
def brief(cli: Cli, fields: dict[str, Any]) -> None:
    confirm(cli, cli.run(NoticeApi.brief, Brief(**fields)).notices)
