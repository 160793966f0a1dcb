"""A row of owned work, as callers see it."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Write, doc

OPEN_STATES = ("awaiting-runtime", "pending", "in-progress", "blocked")
CLOSED_STATES = (
    *("done", "handed-off", "failed", "denied"),
    *("canceled", "expired", "exhausted", "revoked"),
)
PRIORITIES = ("critical", "urgent", "routine")  # most pressing first
CLOSURE_REASONS = (
    "handed_off_to",
    "blocked_on",
    "denied",
    "canceled",
    "no-follow-on",
    "escalation",
)

RowId = Annotated[str, doc("The row's id, or its last 8 hex digits.", positional=True)]
Note = Annotated[str | None, doc("A note for the row's history.", "text", limit=limits.NOTE)]
Summary = Annotated[
    str | None, doc("One plain line that says what this is.", "text", limit=limits.SUMMARY)
]
Priority = Annotated[str | None, doc("Orders lists and claims.", choices=PRIORITIES)]
Tier = Annotated[
    str | None, doc("Sets the deadline: critical, fast, routine, deep, or one from the config.")
]
Tags = Annotated[list[str] | None, doc("Labels, separated by commas.", "words", limit=limits.TAGS)]
EvidenceRef = Annotated[str | None, doc("Where to look: a path, a URL or a commit.")]
Require = Annotated[
    list[str] | None,
    doc("An artifact that success needs: NAME[,sha256=HEX][,verifier=V][,verdict[=SEAT]]."),
]


class Move(Write, kw_only=True):
    """What every request that moves an owned row may carry."""

    note: Note = None
    attempt: (
        Annotated[int, doc("The attempt that your claim printed; refused if it is over.", ge=1)]
        | None
    ) = None
    force: Annotated[bool, doc("Override ownership. People only, and recorded.")] = False


class Waiting(Struct):
    """Who moves an open row next, and what happens when if they do not."""

    on: str
    mover: str
    next_at: datetime | None
    then: str | None


class Requirement(Struct, omit_defaults=True):
    """An artifact that a row needs, and its checks. `verdict` is a seat, or `any`."""

    name: str
    sha256: str | None = None
    verifier: str | None = None
    verdict: str | None = None

    def __str__(self) -> str:
        """As `--require` spells it."""
        terms = [f"{key}={getattr(self, key)}" for key in CHECKS if getattr(self, key)]
        return ",".join([self.name, *terms])


CHECKS = Requirement.__struct_fields__[1:]


class ItemSummary(Struct):
    """A row as lists show it, without its long fields."""

    id: str
    rig: str
    source: str
    destination: str
    state: str
    summary: str
    priority: str
    tier: str
    tags: list[str]
    holder: str | None
    worker: str | None
    attempt: int
    created_at: datetime
    updated_at: datetime
    closure_required_at: datetime | None
    closure_reason: str | None
    closure_target: str | None
    blocked_on: str | None
    evidence_ref: str | None
    parent: str | None
    predecessor: str | None
    successor: str | None
    waiting: Waiting | None


class Item(ItemSummary):
    """A row. With `truncated`, a long field was cut or left out: `show --full` has it whole."""

    body: str
    truncated: bool
    data: Any
    settings: Any
    result: Any
    error: str | None
    continuation: str | None
    options: list[str]
    decision: str | None
    after: list[str]
    origin: str
    failures: int
    max_attempts: int
    not_before: datetime | None
    expires_at: datetime | None
    lease_expires_at: datetime | None
    wake_at: datetime | None
    closed_at: datetime | None
    requires: list[Requirement]
    runtime: str | None
    question: str | None  # what `decision` answers, or will


class ItemReply(Struct):
    item: Item


class Transition(Struct):
    """One entry in a row's history."""

    seq: int
    at: datetime
    kind: str
    from_state: str | None
    state: str | None
    actor: str
    worker: str | None
    auth: str
    note: str | None
    detail: dict[str, Any]
