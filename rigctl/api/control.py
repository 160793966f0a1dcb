"""The verbs of `rigctl queue` for overseeing work: rerouting, deciding and finding trouble."""

from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.item import ItemReply, ItemSummary, Move, Note, RowId

Reason = Annotated[str | None, doc("Why, for the row's history.", "text", limit=limits.NOTE)]


class Fallback(Move):
    """Reroute an open row to another seat, clearing its claim."""

    id: RowId
    destination: Annotated[str, doc("The seat that takes the row over.")]
    reason: Reason = None


class Cancel(Move):
    """Close a row as canceled. For its source, its owner or a controller."""

    id: RowId
    reason: Reason = None


class Decision(Write):
    id: RowId
    reason: Reason = None


class Retry(Decision):
    """Return a row whose lease has lapsed to pending. Controllers only."""

    backoff: Annotated[Duration | None, doc("Hold it back this long, up to 24h.", "duration")] = (
        None
    )


class Expire(Decision):
    """Close a row whose lease has lapsed as expired. Controllers only."""


class Exhaust(Decision):
    """Close a row on its last attempt as exhausted. Controllers only."""


class Revoke(Decision):
    """Close a row because the authority for it is withdrawn. Controllers only."""


class Requeue(Write):
    """Open a new row that continues one that did not succeed. Its dependents follow."""

    id: RowId
    destination: Annotated[str | None, doc("The seat to try now; by default the same.")] = None
    note: Note = None


class Overdue(Listing):
    """List rows in progress that are past their deadline."""

    all_rigs: Annotated[bool, doc("Cover every rig.", short="-A")] = False


class Undelivered(Overdue):
    """List pending rows whose seat has not been reached."""


class Whoami(Request):
    """Show who the daemon takes you for, and where you stand."""


class Position(Struct):
    seat: str
    kind: str
    rig: str | None
    worker: str | None
    auth: str
    controller: bool
    pending: int
    in_progress: int
    blocked: int
    notices: int
    waiting_on_you: int


class ControlApi[Mode](Api[Mode]):
    group = "queue"

    fallback = Op(Fallback, ItemReply)
    cancel = Op(Cancel, ItemReply)
    retry = Op(Retry, ItemReply)
    expire = Op(Expire, ItemReply)
    exhaust = Op(Exhaust, ItemReply)
    revoke = Op(Revoke, ItemReply)
    requeue = Op(Requeue, ItemReply)
    overdue = Op(Overdue, Page[ItemSummary])
    undelivered = Op(Undelivered, Page[ItemSummary])
    whoami = Op(Whoami, Position)
