"""One record's history, as the writer reads it, and setting the record back to what it says."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from rigctl.api.item import OPEN_STATES
from rigctl.errors import Conflict
from rigd.domain.lifecycle import NO_WAIT, reschedule
from rigd.domain.opening import twin_key
from rigd.domain.rules import ON_DUE
from rigd.model import events
from rigd.model.events import REBUILT, Event
from rigd.model.item import Item
from rigd.model.record import Record
from rigd.model.replay import Replay, differences
from rigd.store.tx import Fields, Tx

PAGE = 100
OF_RECORD = f"""
SELECT {", ".join(events.COLUMNS)} FROM event
WHERE subject = :id AND noun = :noun AND seq > :seq ORDER BY seq LIMIT {PAGE}
"""


def events_of(tx: Tx, kind: type[Record], id: str) -> Iterator[Event]:
    seq = 0
    while True:
        rows = tx.rows(OF_RECORD, id=id, noun=kind.table, seq=seq)
        yield from (Event(*row) for row in rows)
        if len(rows) < PAGE:
            return
        seq = rows[-1][0]


def broken(what: str) -> Conflict:
    return Conflict("history_broken", f"history is not sound: {what}", "rigctl audit verify")


def restore(tx: Tx, wrong: Sequence[tuple[type[Record], str]]) -> None:
    """Replace these records with their replays. All go first, as two may have swapped keys."""
    tx.forget()
    found = []
    for kind, id in wrong:
        replay = Replay(kind.table, id)
        for event in events_of(tx, kind, id):
            replay.take(event)
        if fault := replay.fault:
            raise broken(f"event {fault[0]} {fault[1]}")
        sql = f"DELETE FROM {kind.table} WHERE id = :id RETURNING {kind.columns()}"
        stored = next((kind(*row) for row in tx.execute(sql, id=id)), None)
        found.append((replay.record, stored))
    for record, stored in found:
        if record:
            _put_back(tx, record, stored)
        elif stored:
            tx.remove(stored, REBUILT)
            tx.execute("DELETE FROM notice WHERE subject = :id", id=stored.id)
    tx.forget()


def _put_back(tx: Tx, record: Record, stored: Record | None) -> None:
    kind = type(record)
    detail: dict[str, object] = {"missing": True}
    if stored:
        detail = {"fields": [name for name, *_ in differences(record, structs.astuple(stored))]}
        for name in kind.soft:
            setattr(record, name, getattr(stored, name))
    settled = _contradictions(record) if isinstance(record, Item) else {}
    row = structs.astuple(structs.replace(record, **settled))
    tx.append(kind.table, kind.__struct_fields__, row)
    tx.change(record, REBUILT, settled, detail=detail)
    tx.forget()  # which writes it, and has the seats read again
    if isinstance(record, Item):
        tx.head.item_no = max(tx.head.item_no, record.no)
        tx.touch(
            record, twin=twin_key(record.source, record.destination, record.summary), watched=1
        )
        reschedule(tx, record)
    elif kind in ON_DUE and _has_lost_its_timer(record):
        # History does not hold timers, so it falls due soon, and its own rule sets the next.
        soon = tx.now + tx.config.ladder_for("routine")[0]
        tx.touch(record, due_at=getattr(record, "expires_at", soon))


def _contradictions(item: Item) -> Fields:
    """What must change in a row that the daemon moved while it was edited. The move stands."""
    fields: Fields = {}
    if item.state != "blocked" and item.wait_kind:
        fields |= NO_WAIT
    if item.state in OPEN_STATES and item.closed_at is not None:
        fields |= {"closed_at": None, "closure_reason": None}
    if item.state == "in-progress" and item.holder is None:
        fields["state"] = "pending"
    return fields


def _has_lost_its_timer(record: Record) -> bool:
    live = getattr(record, "state", "active") in ("active", "pending", "running")
    return live and "due_at" in record.soft and getattr(record, "due_at", None) is None
