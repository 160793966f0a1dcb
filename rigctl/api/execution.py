"""What became of a row, step by step, and the evidence for it."""

from datetime import datetime

from msgspec import Struct

from rigctl.api.item import ItemReply, Requirement


class Artifact(Struct):
    """A file put on a row. `attempt` is 0 if it was not its holder who put it."""

    id: str
    item_id: str
    name: str
    digest: str
    size: int
    attempt: int
    seat: str
    created_at: datetime
    directory: str | None
    redacted: bool


class Receipt(Struct):
    """The result of one check, of `kind` artifact, digest, verifier or verdict.

    `verifier` names the configured verifier, or the seat that gave the verdict. `policy` is a
    digest of the requirement and of that verifier's settings.
    """

    id: str
    item_id: str
    attempt: int
    name: str
    digest: str
    kind: str
    verifier: str
    policy: str
    passed: bool
    created_at: datetime
    output: str | None


class Standing(Struct):
    """Where a requirement stands: missing, checking, awaiting-verdict, failed or met."""

    name: str
    state: str
    detail: str
    digest: str | None
    receipts: list[Receipt]


class Authority(Struct):
    """Leave to work on a runtime. Its `state` is active, expired or revoked."""

    id: str
    runtime: str
    state: str
    granted_by: str
    created_at: datetime
    expires_at: datetime | None


class Submission(Struct):
    """The row as it was opened. Nothing that happens later changes this."""

    seq: int
    at: datetime
    source: str
    destination: str
    summary: str
    priority: str
    tier: str
    max_attempts: int
    after: list[str]
    requires: list[Requirement]
    runtime_required: bool


class Attempt(Struct):
    """One claim. `ending` is the kind of the event that ended it."""

    number: int
    holder: str
    worker: str | None
    claimed_at: datetime
    ended_at: datetime | None = None
    ending: str | None = None
    note: str | None = None
    artifacts: list[Artifact] = []
    receipts: list[Receipt] = []


class Disposition(Struct):
    """How the row ended, and why."""

    state: str
    reason: str
    succeeded: bool
    actor: str
    at: datetime
    forced: bool
    why: str


class Execution(Struct):
    submission: Submission
    authority: Authority | None
    attachments: list[Artifact]
    attempts: list[Attempt]
    requirements: list[Standing]
    disposition: Disposition | None


class Shown(ItemReply):
    """`execution` comes with `full`."""

    execution: Execution | None = None
