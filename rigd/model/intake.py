"""What comes before a row: observations, the classifier's lease, and messages between seats."""

import re
from typing import ClassVar

from rigctl.errors import NotFound
from rigd.model import ids
from rigd.model.record import Record


class Numbering:
    """Ids like a row's. Each kind has a quarter of the short ids, so none can name another's."""

    def __init__(self, prefix: str, quarter: int, what: str, listing: str) -> None:
        self._prefix, self._what, self._listing = prefix, what, listing
        self._shift = quarter * ids.SPACE // 4

    def new(self, no: int, salt: int, now: int) -> str:
        return ids.stamped(self._prefix, no, salt + self._shift, now)

    def number(self, given: str, salt: int) -> int:
        if not re.fullmatch(f"(?:{self._prefix}-[0-9]{{14}}-)?[0-9a-f]{{8}}", given.lower()):
            raise self.unknown(given)
        return ids.number_of(given, salt + self._shift)

    def unknown(self, given: str) -> NotFound:
        return NotFound("not_found", f"there is no {self._what} {given}", self._listing)


class Observation(Record):
    """An entry of the stream. Its classification is part of it, so there can be only one."""

    table = "observation"
    free_text = frozenset({"hint_tags", "dedupe_key", "body"})
    numbering: ClassVar = Numbering("stream", 1, "observation", "rigctl stream list")

    no: int = 0  # the number of its first event, so the stream is in the order of commits
    rig: str = ""
    source: str = ""
    created_at: int = 0
    size: int = 0  # about the length of its JSON
    hint_destination: str | None = None
    hint_type: str | None = None
    hint_urgency: str | None = None
    interrupt: int = 0
    archived_at: int | None = None

    classified_at: int | None = None
    classifier: str | None = None
    action: str | None = None
    type: str | None = None
    urgency: str | None = None
    maturity: str | None = None
    confidence: str | None = None
    destination: str | None = None
    item_id: str | None = None
    deduplicated: int = 0

    dedupe_key: str | None = None
    hint_tags: str | None = None
    body: str = ""

    def worth_caching(self) -> bool:
        return False


class Classifier(Record):
    """A rig's classifier lease. It has no holder between one classifier and the next."""

    table = "classifier"
    soft = frozenset({"due_at"})

    rig: str = ""
    holder: str | None = None
    worker: str | None = None
    attempt: int = 0
    ttl: int = 0
    acquired_at: int = 0
    displaced: str = "[]"  # [seat, worker] pairs that lost it
    resumable: int = 0  # the last of those only let it lapse, and nobody has held it since
    due_at: int | None = None  # when it lapses


class Message(Record):
    """An entry of its destination's inbox and of its sender's outbox."""

    table = "message"
    free_text = frozenset({"tags", "reason", "body"})
    soft = frozenset({"due_at"})
    numbering: ClassVar = Numbering("mail", 2, "entry", "rigctl queue inbox-pending")

    no: int = 0
    rig: str = ""
    sender: str = ""
    destination: str = ""
    state: str = "pending"
    rank: int = 2
    created_at: int = 0
    answered_at: int | None = None
    item_id: str | None = None
    rung: int = 0  # how many times somebody has been told that it has no answer
    due_at: int | None = None
    tags: str | None = None
    reason: str | None = None
    body: str = ""

    def worth_caching(self) -> bool:
        return False
