"""How rows are shown."""

from typing import Any

import click
from msgspec import json

from rigctl.api.base import Page
from rigctl.api.execution import Shown
from rigctl.api.item import Item, ItemReply, ItemSummary, Transition, Waiting
from rigctl.api.queue import Claimed, Created, HandedOff, QueueApi, Resolve
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.text import ago, facts, local, one_line, say, short, table
lazy from rigctl.cli.execution import show_execution
lazy from rigctl.cli.questions import walk


def status(item: Item) -> str:
    """A row's id and where it stands, on one line."""
    if item.state == "in-progress" and item.closure_required_at:
        due = ago(item.closure_required_at)
        where = f"with {item.holder}, attempt {item.attempt}, due {due}"
    elif item.state == "blocked":
        wake = f", wakes {ago(item.wake_at)}" if item.wake_at else ""
        where = f"on {one_line(str(item.blocked_on), 80)}{wake}"
    elif item.closed_at is None:
        where = f"for {item.destination}"
        if item.waiting and item.waiting.on == "time" and item.not_before:
            where += f", due {ago(item.not_before)}"
        elif item.waiting and item.waiting.on == "dependency":
            where += ", once its dependencies succeed"
    else:
        where = f"({item.closure_reason})" if item.closure_reason != item.state else ""
        where += f" -> {item.successor}" if item.successor else ""
    return f"{item.id} {item.state} {where}".rstrip()


@shows(
    *(QueueApi.unclaim, QueueApi.heartbeat, QueueApi.update, QueueApi.complete, QueueApi.fail),
    *(QueueApi.block, QueueApi.resolve, QueueApi.unblock),
)
def show_moved(reply: ItemReply) -> None:
    say(status(reply.item))


@runs(QueueApi.resolve, optional=("id", "decision"))
def resolve(cli: Cli, fields: dict[str, Any]) -> None:
    if fields.keys() <= {"rig"}:
        walk(cli, fields.get("rig"))
    elif "id" not in fields:
        raise click.UsageError("missing argument 'ID'")
    elif "decision" not in fields:
        raise click.UsageError("missing option --decision (or --decision-file)")
    else:
        cli.run(QueueApi.resolve, Resolve(**fields))


@shows(QueueApi.create)
def show_created(reply: Created) -> None:
    say(status(reply.item) + (f" (an open twin exists: {reply.twin})" if reply.twin else ""))


@shows(QueueApi.handoff, QueueApi.handoff_and_complete)
def show_handoff(reply: HandedOff) -> None:
    say(f"{reply.closed.id} {reply.closed.state} -> {status(reply.created)}")


def _json(value: Any) -> str | None:
    return None if value is None else json.encode(value).decode()


def _data_beyond_body(item: Item) -> Any:
    """A pool row's data is its whole entry, and an agent need not pay for the body twice."""
    data = item.data
    if item.body in (data, _json(data)):
        return None
    if isinstance(data, dict) and data.get("body") == item.body:
        return {name: value for name, value in data.items() if name != "body"} or None
    return data


@shows(QueueApi.claim)
def show_claimed(reply: Claimed) -> None:
    """A claim prints the work too, which saves its holder a second command."""
    if reply.item is None:
        say(f"Nothing claimed ({reply.reason}): {reply.detail}")
        return
    for item in reply.items or [reply.item]:
        say(status(item))
        for name, value in (
            ("task", reply.task_prompt),
            ("data", _json(_data_beyond_body(item))),
            ("requires (rigctl artifact put)", "; ".join(map(str, item.requires))),
            ("last error", item.error),
            ("asked", item.decision and item.question),
            ("decision", item.decision),
            ("continue", item.continuation),
            ("earlier attempts", item.attempt > 1 and f"rigctl queue transitions {short(item.id)}"),
        ):
            if value:
                say(f"{name}: {value}")
        say(item.body.rstrip("\n"))


def _next_move(waiting: Waiting | None) -> str | None:
    if waiting is None:
        return None
    when = f" {ago(waiting.next_at)}" if waiting.next_at else ""
    return f"{waiting.mover} ({waiting.on})" + (f";{when} {waiting.then}" if waiting.then else "")


@shows(QueueApi.show)
def show_item(reply: Shown) -> None:
    item = reply.item
    say(status(item))
    used = f"{item.failures} of {item.max_attempts} attempts" if item.failures else None
    facts(
        [
            ("summary", item.summary),
            ("route", f"{item.source} -> {item.destination}"),
            ("priority", f"{item.priority}, tier {item.tier}"),
            ("tags", item.tags),
            ("waiting on", _next_move(item.waiting)),
            ("worker", item.worker),
            ("failed", used),
            ("created", item.created_at),
            ("not before", item.not_before),
            ("expires", item.expires_at),
            ("lease until", item.lease_expires_at),
            ("closed", item.closed_at),
            ("after", item.after),
            ("parent", item.parent),
            ("continues", item.predecessor),
            ("evidence", item.evidence_ref),
            ("requires", "\n".join(map(str, item.requires)) or None),
            ("runtime", item.runtime),
            ("asked", item.decision and item.question),
            ("options", None if item.decision else item.options),
            ("decision", item.decision),
            ("continue", item.continuation),
            ("error", item.error),
            ("settings", _json(item.settings)),
            ("data", _json(item.data)),
            ("result", _json(item.result)),
        ]
    )
    say("\n" + item.body.rstrip("\n"))
    if reply.execution:
        show_execution(reply.execution)
    if item.truncated:
        say(f"\nSome of it is cut. For all of it: rigctl queue show {short(item.id)} --full")


@shows(QueueApi.list)
def show_rows(reply: Page[ItemSummary]) -> None:
    table(
        ("id", "state", "priority", "owner", "created", "summary"),
        (
            (i.id, i.state, i.priority, i.holder or i.destination, i.created_at, i.summary)
            for i in reply.items
        ),
        "No rows.",
    )


@shows(QueueApi.transitions)
def show_history(reply: Page[Transition]) -> None:
    for entry in reply.items:
        moved = entry.from_state not in (None, entry.state)
        states = f"{entry.from_state} -> {entry.state}" if moved else entry.state
        who = entry.actor + (f"/{entry.worker}" if entry.worker else "")
        detail = "".join(f" {k}={v}" for k, v in entry.detail.items() if v is not None)
        note = ": " + entry.note.strip().replace("\n", "\n    ") if entry.note else ""
        say(f"{entry.seq} {local(entry.at)} {who} {entry.kind} [{states}]{detail}{note}")
    if any(entry.detail.get("truncated") for entry in reply.items):
        say("Some notes are cut: add --full.")
