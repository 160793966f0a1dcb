"""What history says one record should be, and how a stored record differs from that."""

from functools import cache
from typing import Any

from msgspec import json, structs

from rigd.model import events
from rigd.model.events import MARK, REBUILT, REDACTED, Event
from rigd.model.record import NOUNS, Record

# All that a redaction may leave in a field. Anything else would be an edit.
BLANKS = (None, "", "[]", "{}", MARK, f"external:{MARK}")
BYTES_GONE = {"redacted": 1}  # besides which, it may mark an artifact so
# What reading an event raises when its columns were made into nonsense.
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError)


class Replay:
    """Takes one record's events in order."""

    def __init__(self, noun: str, id: str) -> None:
        self.noun = noun
        self.id = id
        self.record: Record | None = None
        self.redactions = 0
        self.detour: str | None = None  # a sign of an edit that later events have covered up
        self._erased = 0  # parts that are gone, less those that a redaction has accounted for
        self._first_erased: int | None = None
        self._fault: tuple[int | None, str] | None = None

    def take(self, event: Event) -> None:
        try:
            self._take(event)
        except UNREADABLE:
            self._fault = self._fault or (event.seq, "cannot be replayed")

    def _take(self, event: Event) -> None:
        state = getattr(self.record, "state", "")
        if event.kind == REBUILT:
            self.detour = None
        elif self.record and event.from_state not in ("", state):
            was = f"was {event.from_state} at event {event.seq}"
            self.detour = self.detour or f"{was}, where history says {state}"
        if erased := event.erased():
            self._erased += len(erased)
            self._first_erased = self._first_erased or event.seq
        fields = event.fields()
        if event.kind == REDACTED:
            self._take_redaction(event, fields or {})
            if self.record is None:  # the history of a removed record can be redacted too
                return
        if fields is None:
            self.record = None
        else:
            self.record = events.apply(self.record, self.noun, self.id, fields)

    def _take_redaction(self, event: Event, fields: dict[str, Any]) -> None:
        self.redactions += 1
        self._erased -= json.decode(event.detail)["erased"]
        free = NOUNS[self.noun].free_text
        edits = {name: v for name, v in fields.items() if name not in free or v not in BLANKS}
        if edits not in ({}, BYTES_GONE):
            self._fault = self._fault or (event.seq, "is called a redaction, but is an edit")
        if self._erased < 0:
            self._fault = self._fault or (event.seq, "is a redaction of text that is still there")

    @property
    def fault(self) -> tuple[int | None, str] | None:
        """The event at which this history is unsound, and how."""
        if self._fault is None and self._erased:
            # Which parts a redaction took is not recorded, only how many.
            which = "or a later one of its record " if self.redactions else ""
            return self._first_erased, f"{which}has lost text that no redaction accounts for"
        return self._fault


@cache
def chained_fields(kind: type[Record]) -> list[tuple[int, str]]:
    return [(n, name) for n, name in enumerate(kind.__struct_fields__) if name not in kind.soft]


def differences(replayed: Record, stored: tuple[Any, ...]) -> list[tuple[str, Any, Any]]:
    """Each field that differs: its name, what history says, and what is stored."""
    right = structs.astuple(replayed)
    return [
        (name, right[n], stored[n])
        for n, name in chained_fields(type(replayed))
        if right[n] != stored[n]
    ]
