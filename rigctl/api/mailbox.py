"""The inbox and outbox verbs of `rigctl queue`: offers of work that a seat may turn down."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Listing, Op, Page, Request, Write, doc
from rigctl.api.item import Item, Summary, Tier
from rigctl.api.stream import IntakeTags, Urgency

STATES = ("pending", "absorbed", "read", "denied", "recorded")
EntryId = Annotated[str, doc("The entry's id, or its last 8 hex digits.", positional=True)]
Body = Annotated[str, doc("The message.", "text", limit=limits.BODY)]
Whose = Annotated[str | None, doc("The seat; by default, you.", positional=True)]


class Entry(Struct):
    """One message, which is both in its destination's inbox and in its sender's outbox.

    `told` says that the destination has been shown it. `item_id` is the row that absorbing it
    opened. With `truncated`, the body or the reason was cut: `inbox-show` has them whole.
    """

    id: str
    rig: str
    sender: str
    destination: str
    state: str
    told: bool
    urgency: str
    tags: list[str]
    created_at: datetime
    answered_at: datetime | None
    item_id: str | None
    reason: str | None
    body: str
    truncated: bool


class EntryReply(Struct):
    entry: Entry


class Absorbed(Struct):
    entry: Entry
    item: Item


class Drop(Write):
    """Offer something to a seat, which is woken and may absorb, read or deny it."""

    destination: Annotated[str, doc("The seat whose inbox gets it.", positional=True)]
    body: Body
    urgency: Urgency = None
    tags: IntakeTags = None


class ListInbox(Listing):
    """List the entries that wait in an inbox, most pressing first."""

    destination: Whose = None


class ShowEntry(Request):
    """Show one entry of an inbox or an outbox, whole."""

    id: EntryId


class Absorb(Write):
    """Accept an entry of your inbox as work: one row opens for you, from its sender."""

    id: EntryId
    summary: Summary = None
    tier: Tier = None


class Deny(Write):
    """Turn down an entry of your inbox. Its sender is told why."""

    id: EntryId
    reason: Annotated[str, doc("Why not.", "text", limit=limits.NOTE)]


class MarkRead(Write):
    """Read an entry of your inbox and be done with it: no work follows."""

    id: EntryId


class RecordDispatch(Write):
    """Note in your outbox something that you sent by other means. Nobody is told."""

    destination: Annotated[str, doc("The seat that you sent it to.")]
    body: Body
    urgency: Urgency = None
    tags: IntakeTags = None


class ListOutbox(Listing):
    """List what a seat has sent and what became of it, newest first."""

    sender: Whose = None
    state: Annotated[list[str] | None, doc("Only these states.", "words", choices=STATES)] = None


class MailboxApi[Mode](Api[Mode]):
    group = "queue"

    inbox_drop = Op(Drop, EntryReply)
    inbox_pending = Op(ListInbox, Page[Entry])
    inbox_show = Op(ShowEntry, EntryReply)
    inbox_absorb = Op(Absorb, Absorbed)
    inbox_deny = Op(Deny, EntryReply)
    inbox_read = Op(MarkRead, EntryReply)
    outbox_record = Op(RecordDispatch, EntryReply)
    outbox_list = Op(ListOutbox, Page[Entry])
