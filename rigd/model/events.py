"""The event log: what an event holds, how it is chained, and how it changes a record."""

from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import Any

from msgspec import Struct, json, structs

from rigd.model.record import NOUNS, Record

VERSION = 1
GENESIS = "0" * 64
REMOVED = "null"  # the `changes` of an event that deletes its record
NOTE = ""  # the name of an event's note among its parts; no field can have it
REDACTED = "redacted"  # the kind of the event that accounts for erased parts
REBUILT = "rebuilt"  # and of the one that records a repair
MARK = "[redacted]"

_encode = json.Encoder().encode


def _digest(value: object) -> str:
    return sha256(_encode(value)).hexdigest()


def salts(seed: str, names: Iterable[str]) -> dict[str, str]:
    return {name: sha256((seed + name).encode()).hexdigest() for name in names}


def digest_of_parts(parts: dict[str, Any], seals: dict[str, str]) -> str:
    """`seals` has the salt of each part, and the digest of each erased one. It is used up."""
    for name, value in parts.items():
        seals[name] = _digest((seals[name], value))
    return _digest(sorted(seals.items()))


def digest_after(previous: str, chained: tuple[Any, ...]) -> str:
    return _digest((previous, chained))


class Event(Struct, gc=False):
    """One row of the `event` table. What is absent is stored as empty text.

    `changes` and `text` are JSON objects of the fields that the event sets on its record.
    The note and each field of `text` are the event's parts. The chain covers them only through
    `text_digest`, each with a salt of its own, so one can be erased but none can be rewritten.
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
    rig: str = ""  # of its record, where that has one
    text_digest: str = ""
    digest: str = ""
    salt: str = ""
    note: str = ""
    text: str = ""

    def parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = json.decode(self.text) if self.text else {}
        if self.note:
            parts[NOTE] = self.note
        return parts

    def _seals(self, parts: dict[str, Any]) -> dict[str, str]:
        """The salt of each part, and the digest of each erased one.

        Until a part is erased, `salt` is one random value from which the salts are derived.
        """
        if self.salt.startswith("{"):
            return json.decode(self.salt, type=dict[str, str])
        return salts(self.salt, parts)

    def digest_of_text(self) -> str:
        parts = self.parts()
        return digest_of_parts(parts, self._seals(parts))

    def erased(self) -> Collection[str]:
        """The names of the parts that are gone."""
        return self._seals({}).keys() - self.parts().keys() if self.salt[:1] == "{" else ()

    def erase(self, names: Iterable[str]) -> None:
        """Drop these parts and their salts, so that not even a right guess can be confirmed."""
        parts = self.parts()
        seals = self._seals(parts)
        for name in names:
            seals[name] = _digest((seals[name], parts.pop(name)))
        self.salt = _encode(seals).decode()
        self.note = parts.pop(NOTE, "")
        self.text = _encode(parts).decode() if parts else ""

    def digest_after(self, previous: str) -> str:
        return digest_after(previous, structs.astuple(self)[:CHAINED])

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
