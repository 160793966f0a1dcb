"""The envelopes of the HTTP interface: a batch, an error and an entry of the event feed."""

from datetime import datetime

from msgspec import Raw, Struct, field

from rigctl.api.base import Strict


class Call(Strict):
    """One operation: its name, and the body that its own route takes."""

    op: str
    body: Raw = field(default_factory=Raw)


class Batch(Strict):
    """Operations to run in order. Each succeeds or is refused by itself.

    `key` is the idempotency key of each write that has none of its own.
    """

    operations: list[Call]
    key: str | None = None


class Outcome(Struct):
    """The HTTP status and body that an operation's own route would have given."""

    status: int
    body: Raw


class BatchReply(Struct, omit_defaults=True):
    """With `overlaps`, two batches in flight would now be done sooner than one twice the size."""

    results: list[Outcome]
    overlaps: bool = False


class Problem(Struct):
    code: str
    message: str
    hint: str | None = None


class ErrorReply(Struct):
    error: Problem


class FeedEvent(Struct):
    """An entry of the event log, without its free text."""

    seq: int
    at: datetime
    noun: str
    subject: str
    kind: str
    from_state: str | None
    state: str | None
    actor: str
