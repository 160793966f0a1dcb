"""The verbs of `rigctl queue` for requirements and runtimes."""

from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Op, Request, Write, doc
from rigctl.api.execution import Authority, Receipt, Standing
from rigctl.api.item import Item, Note, RowId

Wait = Annotated[Duration, doc("How long to wait for verifiers.", "duration")]


class Check(Request):
    """Show where a row's requirements stand, running any verifier that has yet to run."""

    id: RowId
    wait: Wait = "15m"
    verdicts: Annotated[bool, doc("Wait for verdicts too.")] = False

    @property
    def patience(self) -> Duration | None:
        return self.wait


class Checked(Struct):
    item_id: str
    met: bool
    requirements: list[Standing]


class Verdict(Write):
    """Pass or fail an artifact that another seat put on a row."""

    id: RowId
    outcome: Annotated[str, doc("Your verdict.", choices=("pass", "fail"), positional=True)]
    name: Annotated[str | None, doc("The requirement, if several need a verdict.")] = None
    digest: Annotated[
        str | None, doc("The SHA-256 of what you reviewed, or its first 8 or more digits.")
    ] = None
    note: Note = None


class Judged(Struct):
    receipt: Receipt


class BindRuntime(Write):
    """Bind a row that awaits a runtime, for good, which lets it be claimed. Controllers only."""

    id: RowId
    runtime: Annotated[str, doc("A runtime named in config.toml.")]
    expires: Annotated[Duration | None, doc("The authority ends after this long.", "duration")] = (
        None
    )
    authority: Annotated[str | None, doc("Share this authority instead of granting a new one.")] = (
        None
    )
    note: Note = None


class Bound(Struct):
    authority: Authority
    item: Item


class RevokeAuthority(Write):
    """Withdraw an authority. Every open row that is bound to it ends denied. Controllers only."""

    id: Annotated[str, doc("The authority, or a row that is bound to it.", positional=True)]
    note: Note = None


class Withdrawn(Struct):
    authority: Authority
    denied: list[str]


class EvidenceApi[Mode](Api[Mode]):
    group = "queue"

    check = Op(Check, Checked, scope="work")
    verdict = Op(Verdict, Judged)
    bind_runtime = Op(BindRuntime, Bound)
    revoke_authority = Op(RevokeAuthority, Withdrawn)
