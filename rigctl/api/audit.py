"""`rigctl audit`: checking, repairing and redacting history."""

from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Mode, Op, Request, doc


class Long(Request, kw_only=True):
    """A request that may have to read the whole store."""

    @property
    def patience(self) -> Duration | None:
        return "1d"


class Verify(Long):
    """Check the hash chain, and that history reproduces the current state."""

    head: Annotated[
        str | None, doc("A digest saved from `audit head`, which history must still hold.")
    ] = None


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


class GetProgress(Request):
    """Say how far the daemon's current verify or rebuild has come."""


class Progress(Struct):
    """`step` is None when no audit is running."""

    step: str | None = None
    done: int = 0
    total: int = 0


class AuditApi(Api[Mode]):
    group = "audit"

    verify = Op(Verify, Verified)
    head = Op(GetHead, ChainHead)
    progress = Op(GetProgress, Progress, command=False)
