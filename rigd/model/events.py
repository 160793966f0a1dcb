"""The event log: what an event holds, how it is chained, and how it changes a record."""

from hashlib import sha256
from typing import Any

from msgspec import Struct, json, structs

from rigd.model.record import NOUNS, Record

VERSION = 1
GENESIS = "0" * 64
REMOVED = "null"  # the `changes` of an event that deletes its record

_encode = json.Encoder().encode


class Event(Struct, gc=False):
    """One row of the `event` table. What is absent is stored as empty text.

    `changes` and `text` are JSON objects of the fields that the event sets on its record.
    `salt`, `note` and `text` are covered only through `text_digest`, so they can be erased.
    """

    seq: int
    version: int
    at: int
    noun: str
    subject: str
    kind: str
    from_state: str
    state: str
    actor: str
    worker: str
    auth: str
    detail: str
    changes: str
    text_digest: str = ""
    digest: str = ""
    salt: str = ""
    note: str = ""
    text: str = ""

    def digest_of_text(self) -> str:
        return sha256(_encode((self.salt, self.note, self.text))).hexdigest()

    def digest_after(self, previous: str) -> str:
        return sha256(_encode((previous, structs.astuple(self)[:CHAINED]))).hexdigest()

    def fields(self) -> dict[str, Any] | None:
        """What the event sets, or None if it removes its record."""
        changes: dict[str, Any] | None = json.decode(self.changes)
        if changes is not None and self.text:
            changes.update(json.decode(self.text))
        return changes


COLUMNS = Event.__struct_fields__
CHAINED = COLUMNS.index("digest")


def apply(record: Record | None, noun: str, id: str, fields: dict[str, Any]) -> Record:
    """Turn an event's fields into state. Live writes and replays both go through here."""
    if record is None:
        return NOUNS[noun](id, **fields)
    for name, value in fields.items():
        setattr(record, name, value)
    return record
