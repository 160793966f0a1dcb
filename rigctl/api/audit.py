"""`rigctl audit`: checking, repairing and redacting history."""

from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Op, Request, Write, doc

LONG = "1d"  # the patience of a request that may have to read the whole store
SavedHead = Annotated[
    str | None, doc("A digest saved from `audit head`, which history must still hold.")
]
DryRun = Annotated[bool, doc("Only say what would be done.")]


class Verify(Request):
    """Check the hash chain, and that history reproduces the current state."""

    head: SavedHead = None

    @property
    def patience(self) -> Duration | None:
        return LONG


class Problem(Struct):
    """One thing that is wrong: in `history`, in the `state`, or in an `artifact`'s bytes."""

    area: str
    message: str
    seq: int | None = None
    id: str | None = None


class Verified(Struct):
    """`problems` lists the first hundred of `problem_count`."""

    ok: bool
    events: int
    records: int
    artifacts: int
    redactions: int
    head: str
    problem_count: int
    problems: list[Problem]


class GetHead(Request):
    """Print the digest of history so far, to keep somewhere else."""


class ChainHead(Struct):
    seq: int
    digest: str


class Rebuild(Write):
    """Set every record that differs from its history back to what history says."""

    head: SavedHead = None
    dry_run: DryRun = False

    @property
    def patience(self) -> Duration | None:
        return LONG


class Rebuilt(Struct):
    """`problems` says what was wrong with the first hundred records of `restored`."""

    restored: int
    problems: list[Problem]


class Redact(Write):
    """Remove a row's free text, its artifacts and the copies of both, for good. People only."""

    id: Annotated[
        str,
        doc("A row; or an artifact, a stream or inbox entry, a job or a pool.", positional=True),
    ]
    dry_run: DryRun = False
    delete_copies: Annotated[
        bool, doc("Also delete the old copies of the store in the daemon's home.")
    ] = False

    @property
    def patience(self) -> Duration | None:
        return LONG


class Redacted(Struct):
    """`records` lost text. `also_in` names other rows that keep some of it, as their own.

    `old_copies` of the store may hold it still, unless they were deleted: `deleted_files`.
    """

    id: str
    records: list[str]
    also_in: list[str]
    old_copies: list[str] = []
    deleted_files: list[str] = []
    unreached: str | None = None


class GetProgress(Request):
    """Say how far the daemon's current verify or rebuild has come."""


class Progress(Struct):
    """`step` is None when no audit is running."""

    step: str | None = None
    done: int = 0
    total: int = 0


class AuditApi[Mode](Api[Mode]):
    group = "audit"

    verify = Op(Verify, Verified)
    head = Op(GetHead, ChainHead)
    rebuild = Op(Rebuild, Rebuilt, scope="admin")
    redact = Op(Redact, Redacted)
    progress = Op(GetProgress, Progress, command=False)
