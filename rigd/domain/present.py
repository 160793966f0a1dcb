"""Rows as callers see them."""

from typing import Any

from msgspec import Raw, json

from rigctl.api import item as api
from rigctl.api.item import PRIORITIES, Waiting
from rigd.config import Config
from rigd.domain import requirements, schedule
from rigd.model.item import READY, WORKING, Item
from rigd.model.roster import Roster
from rigd.model.seat import HUMAN
from rigd.model.times import maybe_moment, moment
from rigd.store.tx import Tx

PREVIEW = 2000
LISTED_SUMMARY = 200


def rung_target(item: Item, roster: Roster, rung: int) -> str:
    """Whom a rung tells: the owner, then its lead or the row's source, then a person."""
    if item.wait_kind == "person":
        return str(item.blocked_on)
    owner = roster[item.owner]
    if owner.kind == "human":
        return owner.id
    second = owner.lead or item.source
    if rung == 1 and owner.kind != "pool":
        return owner.id
    if rung <= 2:
        return second
    people = (second, item.source, item.first_source)
    return next((name for name in people if roster[name].kind == "human"), HUMAN)


def waiting(item: Item, config: Config, roster: Roster) -> Waiting | None:
    if item.closed_at is not None:
        return None
    kind = roster[item.destination].kind
    if item.lane == READY:
        on, mover = "person" if kind == "human" else "claim", item.destination
    elif item.lane == WORKING:
        on, mover = ("controller", HUMAN) if item.lapsed else ("holder", item.owner)
    elif item.wait_kind == "external":
        on, mover = "external", item.watchdog or "timer"
    elif item.wait_kind:
        on, mover = item.wait_kind, str(item.blocked_on)
    elif item.state == "awaiting-runtime":
        on, mover = "runtime", HUMAN
    elif item.failed_gates:
        on, mover = "failed-dependency", item.source
    else:
        on, mover = ("dependency", "dependencies") if item.gates else ("time", "timer")
    return Waiting(on, mover, maybe_moment(item.due_at), _then(item, roster, kind))


def _then(item: Item, roster: Roster, seat_kind: str) -> str | None:
    due_at = item.due_at
    if due_at is None:
        return "a person has been told" if item.rung >= schedule.RUNGS else None
    if due_at == item.expires_at:
        return "it expires"
    if due_at == item.wake_at:
        return f"{item.blocked_on} is reminded" if item.wait_kind == "person" else "it wakes"
    if due_at == item.not_before:
        return "it can be claimed"
    if due_at == item.lease_until and not item.lapsed:
        return "it returns to the pool" if seat_kind == "pool" else "its lease lapses"
    if due_at == item.deadline and not item.overdue:
        return "it is overdue"
    return f"{rung_target(item, roster, item.rung + 1)} is reminded"


def _listed(item: Item, summary: str, config: Config, roster: Roster) -> tuple[Any, ...]:
    return (
        item.id,
        item.rig,
        item.source,
        item.destination,
        item.state,
        summary,
        PRIORITIES[item.rank],
        item.tier,
        json.decode(item.tags) if item.tags else [],
        item.holder,
        item.worker,
        item.attempt,
        moment(item.created_at),
        moment(item.updated_at),
        moment(item.deadline) if item.deadline and item.lane == WORKING else None,
        item.closure_reason,
        item.closure_target,
        item.blocked_on,
        item.evidence_ref,
        item.parent,
        item.predecessor,
        item.successor,
        waiting(item, config, roster),
    )


def summary_of(item: Item) -> str:
    """While a row waits on a person, the question stands for it."""
    return item.question if item.wait_kind == "person" and item.question else item.summary


def listed(item: Item, config: Config, roster: Roster) -> api.ItemSummary:
    summary = summary_of(item)
    if len(summary) > LISTED_SUMMARY:
        summary = summary[: LISTED_SUMMARY - 1] + "…"
    return api.ItemSummary(*_listed(item, summary, config, roster))


def detailed(item: Item, config: Config, roster: Roster, *, full: bool) -> api.Item:
    body, error, continuation, decision = item.body, item.error, item.continuation, item.decision
    data, settings, result = item.data, item.settings, item.result
    long = filter(None, (body, error, continuation, decision, data, settings, result))
    truncated = not full and max(map(len, long), default=0) > PREVIEW
    if truncated:
        body = body[:PREVIEW]
        error, continuation, decision = (t and t[:PREVIEW] for t in (error, continuation, decision))
        data, settings, result = (
            None if len(t or "") > PREVIEW else t for t in (data, settings, result)
        )
    return api.Item(  # type: ignore[call-arg]
        *_listed(item, summary_of(item), config, roster),
        body,
        truncated,
        data and Raw(data),
        settings and Raw(settings),
        result and Raw(result),
        error,
        continuation,
        json.decode(item.options) if item.options else [],
        decision,
        item.depends_on.split() if item.depends_on else [],
        item.first_source,
        item.failures,
        item.max_attempts,
        moment(item.not_before) if item.not_before else None,
        moment(item.expires_at) if item.expires_at else None,
        moment(item.lease_until) if item.lease_until and item.lane == WORKING else None,
        moment(item.wake_at) if item.wake_at else None,
        moment(item.closed_at) if item.closed_at else None,
        requirements.of(item) if item.requires else [],
        item.runtime,
        item.question,
    )


def shown(tx: Tx, item: Item, *, full: bool = False) -> api.Item:
    return detailed(item, tx.config, tx.roster, full=full)


def reply(tx: Tx, item: Item) -> api.ItemReply:
    return api.ItemReply(shown(tx, item))


def as_json(value: Any) -> str | None:
    """A value in the form that a record stores it."""
    return None if value is None else json.encode(value).decode()
