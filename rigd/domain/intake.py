"""What observations and messages share: how they are numbered, found and made into rows."""

from msgspec import json

from rigd.domain import opening
from rigd.model.intake import Message, Observation
from rigd.model.item import Item
from rigd.model.seat import HUMAN, Seat
from rigd.store.tx import Fields, Tx


def current_rig(tx: Tx, named: str | None, seat: Seat | None = None) -> str:
    """The rig of a write: `--rig`, else that of the seat that it names, else the caller's."""
    if named:
        return tx.roster.known_rig(named)
    if seat and seat.id != HUMAN:
        return seat.rig
    return tx.caller.rig or tx.roster.only_rig()


def add[E: (Observation, Message)](tx: Tx, kind: type[E], event: str, fields: Fields) -> E:
    no = tx.head.seq + 1
    id = kind.numbering.new(no, tx.head.salt, tx.now)
    return tx.add(kind, id, event, {"no": no, "created_at": tx.now, **fields})


def load[E: (Observation, Message)](tx: Tx, kind: type[E], given: str) -> E:
    """The record that a caller means by a full or a short id."""
    for record in tx.find(kind, "no = :no", no=kind.numbering.number(given, tx.head.salt)):
        if record.id.endswith(given.lower()):
            return record
    raise kind.numbering.unknown(given)


def tags_of(stored: str | None) -> list[str]:
    return json.decode(stored, type=list[str]) if stored else []


def open_from(
    tx: Tx,
    destination: Seat,
    rig: str,
    body: str,
    tags: list[str],
    *,
    summary: str | None,
    priority: str | None,
    tier: str | None = None,
    source: str | None = None,
) -> Item:
    fields = opening.described(tx, body, summary, priority, tier, tags, None)
    return opening.open_row(tx, destination, rig, fields | {"source": source or tx.caller.seat})
