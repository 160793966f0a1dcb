"""The everyday verbs of `rigctl queue`."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Struct, field, structs

from rigctl.api import limits, stop_file
from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.execution import Shown
from rigctl.api.item import (
    CLOSED_STATES,
    CLOSURE_REASONS,
    OPEN_STATES,
    EvidenceRef,
    Item,
    ItemReply,
    ItemSummary,
    Move,
    Note,
    Priority,
    Require,
    RowId,
    Summary,
    Tags,
    Tier,
    Transition,
)

Result = Annotated[Any, doc("What came of the work, as JSON.", "json")]


class Create(Write, kw_only=True):
    """Open a row for a seat."""

    destination: Annotated[str, doc("The seat that owns the work.")]
    body: Annotated[str, doc("What is to be done.", "text", limit=limits.BODY)]
    summary: Summary = None
    priority: Priority = None
    tier: Tier = None
    tags: Tags = None
    mission: Annotated[str | None, doc("Adds the tag mission:X.")] = None
    slice: Annotated[str | None, doc("Adds the tag slice:X.")] = None
    evidence_ref: EvidenceRef = None
    not_before: Annotated[datetime | None, doc("It cannot be claimed before this time.")] = None
    expires_at: Annotated[datetime | None, doc("It ends `expired` if still open then.")] = None
    after: Annotated[
        list[str] | None, doc("Rows that must succeed first.", "words", limit=limits.DEPENDENCIES)
    ] = None
    parent: Annotated[str | None, doc("The row that this one is a part of.")] = None
    max_attempts: (
        Annotated[int, doc("Failures and lapses allowed (default 3).", ge=1, le=1000)] | None
    ) = None
    data: Annotated[Any, doc("Structured input, as JSON.", "json")] = None
    settings: Annotated[
        dict[str, Any] | None, doc("How to run it (model, effort, …), as a JSON object.", "json")
    ] = None
    require: Require = None
    runtime_required: Annotated[bool, doc("It waits for a controller's bind-runtime.")] = False
    no_nudge: Annotated[bool, doc("Do not tell the destination now.")] = False


class Created(Struct):
    """`twin` names an open row with the same source, destination and summary."""

    item: Item
    twin: str | None = None


class Claim(Write):
    """Take a pending row: the one named, or the next in line."""

    id: Annotated[str | None, doc("The row to claim.", positional=True)] = None
    next: Annotated[bool, doc("Claim your most pressing row that is ready.")] = False
    from_: Annotated[str | None, doc("With --next: the pool to claim from.")] = field(
        default=None, name="from"
    )
    wait: Annotated[Duration | None, doc("With --next: wait this long for a row.", "duration")] = (
        None
    )
    count: Annotated[int, doc("With --next: claim up to this many.", ge=1, le=limits.BATCH)] = 1
    lease: Annotated[
        Duration | None, doc("The claim lapses after this much silence.", "duration")
    ] = None
    takeover: Annotated[bool, doc("Continue a row that another worker of your seat holds.")] = False
    looked: stop_file.Looked = None

    @property
    def patience(self) -> Duration | None:
        return self.wait

    def follow_up(self, reply: bytes) -> Claim | None:
        look = stop_file.asked_in(reply)
        return structs.replace(self, looked=look.answer(), wait=look.wait) if look else None

    def essence(self) -> tuple[Any, ...]:
        return self.id, self.next, self.from_, self.count, self.lease, self.takeover, self.rig


class Claimed(Struct):
    """`item` is the first row claimed; `items` lists them all when a count was asked for.

    With nothing to give, `reason` is `empty`, `waiting` or `paused`, and `detail` says more.
    """

    item: Item | None
    items: list[Item] | None = None
    reason: str | None = None
    detail: str | None = None
    task_prompt: str | None = None
    look_for: stop_file.Look | None = None


class Unclaim(Move):
    """Release a row that you hold. A note reaches its next claimer."""

    id: RowId


class Heartbeat(Move):
    """Show that you are still working on a row, which renews its lease."""

    id: RowId


class Update(Move):
    """Add a note to a row, or close it with a reason. A note alone never changes its state."""

    id: RowId
    state: Annotated[str | None, doc("The state to close it in: done, failed or canceled.")] = None
    closure_reason: Annotated[
        str | None, doc("With --state done: where the work went.", choices=CLOSURE_REASONS)
    ] = None
    closure_target: Annotated[str | None, doc("The open row, or the seat, that carries on.")] = None
    result: Result = None


class Complete(Move):
    """Close a row as done, with nothing to follow."""

    id: RowId
    result: Result = None


class Fail(Move):
    """Close a row as failed, or put it back for another attempt."""

    id: RowId
    error: Annotated[str | None, doc("What went wrong.", "text", limit=limits.NOTE)] = None
    retry: Annotated[bool, doc("Try again after a backoff, while attempts remain.")] = False


class Handoff(Move):
    """Close a row and open the next for another seat, in one transaction."""

    id: RowId
    to: Annotated[str, doc("The seat that carries on.")]
    body: Annotated[str | None, doc("A new body for the next row.", "text", limit=limits.BODY)] = (
        None
    )
    summary: Summary = None
    priority: Priority = None
    tier: Tier = None
    tags: Tags = None
    evidence_ref: EvidenceRef = None


class HandoffAndComplete(Handoff):
    """Hand off, closing this row as done rather than handed-off."""


class HandedOff(Struct):
    closed: Item
    created: Item


class Block(Move):
    """Park a row, with a wake that will bring it back."""

    id: RowId
    on: Annotated[str | None, doc("A row, `children`, a human seat, or `external:TEXT`.")] = None
    continuation: Annotated[
        str | None, doc("What to do on waking; it comes back to you.", "text", limit=limits.NOTE)
    ] = None
    wake_after: Annotated[Duration | None, doc("Wake after this long.", "duration")] = None
    wake_at: Annotated[datetime | None, doc("Wake at this time.")] = None
    wake_watchdog: Annotated[str | None, doc("The watchdog job that keeps reminding you.")] = None
    summary: Annotated[
        str | None, doc("For a person: the question, plainly.", "text", limit=limits.SUMMARY)
    ] = None
    evidence_ref: EvidenceRef = None
    option: Annotated[list[str] | None, doc("For a person: an answer to offer.", limit=16)] = None


class Resolve(Write):
    """Answer a row that waits on a person. People only.

    With no id, at a terminal, `rigctl` walks through the waiting questions.
    """

    id: RowId
    decision: Annotated[str, doc("Your answer.", "text", limit=limits.NOTE)]
    note: Note = None
    asked_at: Annotated[
        datetime | None, doc("Refuse if the row has a newer question than the one asked then.")
    ] = None


class Unblock(Move):
    """End a wait that is not on a person."""

    id: RowId


class ListRows(Listing):
    """List the open rows of the current rig, most pressing first, without bodies."""

    all: Annotated[bool, doc("Include closed rows, newest first.", short="-a")] = False
    all_rigs: Annotated[bool, doc("Cover every rig.", short="-A")] = False
    owned: Annotated[bool, doc("Only rows addressed to you or held by you.")] = False
    destination: Annotated[str | None, doc("Only rows for this seat.")] = None
    source: Annotated[str | None, doc("Only rows from this seat.")] = None
    state: Annotated[
        list[str] | None, doc("Only these states.", "words", choices=OPEN_STATES + CLOSED_STATES)
    ] = None
    tag: Annotated[list[str] | None, doc("Only rows with all these tags.", "words")] = None
    search: Annotated[str | None, doc("Only rows whose summary or body has this text.")] = None


class Show(Request):
    """Show one row, and who moves it next."""

    id: RowId
    full: Annotated[bool, doc("Show long fields whole, and the execution chain.")] = False


class Transitions(Listing):
    """Show a row's history, oldest first."""

    id: RowId
    full: Annotated[bool, doc("Show long notes whole.")] = False


class QueueApi[Mode](Api[Mode]):
    group = "queue"

    create = Op(Create, Created, fanout=True)
    claim = Op(Claim, Claimed)
    unclaim = Op(Unclaim, ItemReply)
    heartbeat = Op(Heartbeat, ItemReply)
    update = Op(Update, ItemReply)
    complete = Op(Complete, ItemReply)
    fail = Op(Fail, ItemReply)
    handoff = Op(Handoff, HandedOff)
    handoff_and_complete = Op(HandoffAndComplete, HandedOff)
    block = Op(Block, ItemReply)
    resolve = Op(Resolve, ItemReply)
    unblock = Op(Unblock, ItemReply)
    list = Op(ListRows, Page[ItemSummary])
    show = Op(Show, Shown, fanout=True)
    transitions = Op(Transitions, Page[Transition], fanout=True)
