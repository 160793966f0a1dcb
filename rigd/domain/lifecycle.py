"""The transition table, and the only place where a row changes state."""

from rigctl.errors import Conflict
from rigd.domain import lines, notices, reviews, schedule
from rigd.model import ids
from rigd.model.item import READY, Item
from rigd.store.tx import Fields, Tx

# A controller, an expiry or a loss of authority can end any open row.
ENDINGS = frozenset({"denied", "canceled", "expired", "exhausted", "revoked"})
OUTCOMES = ENDINGS | {"done", "handed-off", "failed"}
TRANSITIONS = {
    "awaiting-runtime": ENDINGS | {"pending"},
    "pending": OUTCOMES | {"in-progress", "blocked"},
    "in-progress": OUTCOMES | {"pending", "blocked"},
    "blocked": OUTCOMES | {"pending", "in-progress"},
}

# Fields to merge into a move, for what it ends.
NO_CLOCKS: Fields = {"deadline": None, "overdue": 0, "lapsed": 0}
NO_CLAIM: Fields = NO_CLOCKS | {"holder": None, "worker": None, "claimed_at": None, "lease": None}
NO_WAIT: Fields = dict.fromkeys(("wait_kind", "blocked_on", "blocked_at", "wake_at", "watchdog"))
NO_RUNG: Fields = {"rung": 0, "rung_at": None}


def load(tx: Tx, given: str) -> Item:
    """The row that a caller means by a full or a short id."""
    if item := tx.get(Item, given) if len(given) > 8 else hinted(tx, given):
        return item
    if ids.is_item_id(given):
        for item in tx.find(Item, "no = :no", no=ids.number_of(given, tx.head.salt)):
            if item.id.endswith(given.lower()):
                tx.hints[item.short] = item.id
                return item
    raise ids.no_such_item(given)


def hinted(tx: Tx, hint: str) -> Item | None:
    """The row that was last noted under this hint, if it is in memory."""
    return tx.in_memory(Item, tx.hints.get(hint, ""))


def linked(tx: Tx, id: str) -> Item:
    """A row that another record names, and so must exist."""
    item = tx.get(Item, id)
    assert item is not None, id
    return item


def move(
    tx: Tx,
    item: Item,
    event: str,
    state: str,
    fields: Fields,
    note: str | None = None,
    detail: Fields | None = None,
) -> None:
    """Move an open row. That answers whatever was asked about it, and restarts its silence."""
    allowed = TRANSITIONS.get(item.state, ())
    if not allowed or (state != item.state and state not in allowed):
        raise wrong_state(item)
    fields = {"state": state, "updated_at": tx.now, **fields}
    if item.rung:
        fields |= NO_RUNG
    tx.change(item, event, fields, note, detail)
    notices.settle(tx, item)
    if item.requires and (item.closed_at or not item.holder or "attempt" in fields):
        reviews.withdraw(tx, item)  # its attempt is over
    reschedule(tx, item, seen_at=tx.now)


def mark(
    tx: Tx,
    item: Item,
    event: str,
    fields: Fields | None = None,
    note: str | None = None,
    detail: Fields | None = None,
) -> None:
    """Record something about a row, open or closed, that leaves its state alone."""
    tx.change(item, event, {"updated_at": tx.now, **(fields or {})}, note, detail)
    reschedule(tx, item)


def reschedule(tx: Tx, item: Item, seen_at: int | None = None) -> None:
    """Bring a row's derived fields up to date. `seen_at` restarts its silence and its lease."""
    soft: Fields = {}
    lane = schedule.lane_of(item, tx.now)
    if tx.lines:
        lines.place(tx, item, lane)
    if lane != item.lane:
        soft["lane"] = lane
    if lane is None:
        soft |= {"due_at": None, "twin": None}
        tx.touch(item, **soft)
        return
    if lane == READY:
        tx.wake(schedule.ready_topic(item.destination))
        if item.lane != READY:
            seen_at = tx.now  # it was nobody's to claim until now
    if seen_at is not None or item.seen_at is None:
        soft["seen_at"] = item.seen_at = tx.now if seen_at is None else seen_at
        if item.lease or item.lease_until:
            leased = item.lease if item.state == "in-progress" else None
            soft["lease_until"] = item.lease_until = item.seen_at + leased if leased else None
    item.lane = lane
    soft["due_at"] = schedule.due_at(item, tx.config, tx.roster[item.destination].kind)
    tx.touch(item, **soft)


def require_open(item: Item) -> None:
    if item.closed_at is not None:
        raise wrong_state(item)


def wrong_state(item: Item, hint: str | None = None) -> Conflict:
    if item.closed_at is None:
        hint = hint or f"rigctl queue show {item.short}"
        return Conflict("wrong_state", f"{item.id} is {item.state}", hint)
    if item.successor:
        hint = f"its work went on: rigctl queue show {item.successor[-8:]}"
    elif not item.succeeded:
        hint = f"to try again: rigctl queue requeue {item.short}"
    return Conflict("already_closed", f"{item.id} is closed as {item.state}", hint)
