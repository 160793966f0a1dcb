"""`rigctl queue resolve` with no id: the waiting questions, one after another."""

import sys
from datetime import datetime
from typing import Any

import click

from rigctl.api import limits
from rigctl.api.control import ControlApi, Whoami
from rigctl.api.queue import QueueApi, Resolve, Show
from rigctl.api.view import ShowView, ViewApi
from rigctl.cli.commands import Cli
from rigctl.cli.text import ago, one_line, say, short
from rigctl.errors import Conflict, Denied


def _pose(cli: Cli, row: dict[str, Any], place: str) -> list[str]:
    """Print a question. Returns its options."""
    asked = ago(datetime.fromisoformat(row["asked_at"]))
    say(f"\n[{place}] {short(row['id'])}  {row['asker']} asked {row['person']} {asked}")
    item = cli.call(QueueApi.show, Show(row["id"])).item
    say(row["summary"])
    if item.state == "blocked":
        say(f"  working on: {one_line(item.body, 200)}")
    elif item.body.strip() != row["summary"]:
        say("  " + item.body.strip().replace("\n", "\n  ") + ("…" if item.truncated else ""))
    if row["evidence_ref"]:
        say(f"  evidence: {row['evidence_ref']}")
    options = item.options if item.state == "blocked" else []
    for key, option in _keys(options).items():
        say(f"  - {option}" if key == option else f"  {key}. {option}")
    return options


def _keys(options: list[str]) -> dict[str, str]:
    """What to type for each option: its number, unless that could be taken for another option."""
    if any(option.isdecimal() for option in options):
        return {option: option for option in options}
    return {str(number): option for number, option in enumerate(options, 1)}


def _decision(options: list[str]) -> str | None:
    """What the person chose or wrote; None to skip. Raises EOFError to stop."""
    keys = _keys(options)
    prompt = f"{'An option, or your' if options else 'Your'} decision (Enter skips, q quits): "
    while (typed := input(prompt).strip()).isdecimal() and options and typed not in keys:
        say(f"There is no option {typed}. If that is your decision, add a word to it.")
    if typed == "q":
        raise EOFError
    return keys.get(typed, typed) or None


def walk(cli: Cli, rig: str | None) -> None:
    import readline  # noqa: F401  # gives `input` line editing, and lines of any length

    if cli.json or cli.quiet or not sys.stdin.isatty():
        raise click.UsageError("name a row and give --decision, or run this at a terminal")
    me = cli.call(ControlApi.whoami, Whoami())
    if me.kind != "human":
        raise Denied("human_required", f"only a person may resolve, and you are {me.seat}")
    waiting = ShowView("escalations", all_rigs=rig is None, rig=rig, limit=limits.PAGE)
    rows = cli.call(ViewApi.show, waiting).rows
    rows.sort(key=lambda row: row["person"] not in (me.seat, "human@host"))  # yours come first
    answered = 0
    for place, row in enumerate(rows, 1):
        options = _pose(cli, row, f"{place}/{len(rows)}")
        try:
            decision = _decision(options)
        except EOFError:
            break
        if decision is None:
            continue
        asked_at = datetime.fromisoformat(row["asked_at"])
        try:
            cli.call(QueueApi.resolve, Resolve(row["id"], decision, asked_at=asked_at))
        except Conflict as refusal:  # somebody else was quicker
            say(f"Not sent: {refusal.message}")
        else:
            answered += 1
            say(f"Decided: {one_line(decision, 200)}")
    say(f"\nAnswered {answered} of {len(rows)}." if rows else "Nothing waits on a person.")
