"""Inbox and outbox. One record is both entries, so the two cannot disagree."""

from rigctl.api.item import PRIORITIES
from rigctl.api.mailbox import (
    Absorb,
    Absorbed,
    Deny,
    Drop,
    Entry,
    EntryReply,
    MailboxApi,
    MarkRead,
    RecordDispatch,
)
from rigctl.durations import spell
from rigctl.errors import Conflict, Denied, invalid
from rigd.domain import intake, notices, opening, present
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import linked
from rigd.domain.notices import clip, notice_id
from rigd.domain.rules import on_due, rule
from rigd.model.intake import Message
from rigd.model.seat import Notice, Seat
from rigd.model.times import maybe_moment, moment
from rigd.store.tx import Fields, Tx

REMINDER = "reminder"  # the slot of the notices that say that it has no answer


def shown(message: Message, *, told: bool, room: int | None = present.PREVIEW) -> Entry:
    body, reason = message.body, message.reason
    return Entry(
        *(message.id, message.rig, message.sender, message.destination, message.state),
        told,
        PRIORITIES[message.rank],
        intake.tags_of(message.tags),
        moment(message.created_at),
        maybe_moment(message.answered_at),
        message.item_id,
        reason and reason[:room],
        body[:room],
        room is not None and max(len(body), len(reason or "")) > room,
    )


def _send(tx: Tx, request: Drop | RecordDispatch, event: str, state: str) -> Message:
    rig = request.rig or tx.caller.rig
    destination = tx.roster.resolve(request.destination, rig)
    if destination.kind == "pool" and state == "pending":
        hint = f"rigctl queue create --destination {destination.id}"
        raise invalid(f"{destination.id} is a pool, which has no inbox", hint)
    fields = {
        "rig": opening.rig_for(destination, rig),
        "sender": tx.caller.seat,
        "destination": destination.id,
        "state": state,
        "rank": PRIORITIES.index(request.urgency or "routine"),
        "tags": opening.tags_as_stored(request.tags or ()),
        "body": request.body,
    }
    return intake.add(tx, Message, event, fields)


def _what_next(message: Message) -> str:
    return f"Next: rigctl queue inbox-absorb {message.id[-8:]}, inbox-read or inbox-deny"


@rule(MailboxApi.inbox_drop)
def drop(tx: Tx, request: Drop) -> EntryReply:
    message = _send(tx, request, "dropped", "pending")
    text = f"{message.sender} dropped in your inbox: {clip(message.body)}. {_what_next(message)}"
    script = tx.caller.auth == "unnamed"  # and so not the person whose name it goes by
    seat, rank = message.destination, message.rank
    notices.post(tx, seat, "inbox", message.id, text, action=True, rank=rank, even_self=script)
    tx.touch(message, due_at=tx.now + tx.config.ladder_for("routine")[0])
    return EntryReply(shown(message, told=seat == message.sender and not script))


@rule(MailboxApi.outbox_record)
def record(tx: Tx, request: RecordDispatch) -> EntryReply:
    return EntryReply(shown(_send(tx, request, "recorded", "recorded"), told=False))


def _mine(tx: Tx, given: str, outcome: str) -> Message:
    """An entry of the caller's inbox that is pending, or has already had this outcome."""
    message = intake.load(tx, Message, given)
    if message.destination != tx.caller.seat:
        hint = f"act as that seat with --as {message.destination}" if tx.caller.person else None
        raise Denied("not_holder", f"{message.id} is addressed to {message.destination}", hint)
    if tx.caller.auth == "unnamed":
        require_person(tx.caller, "answer what is in a person's inbox")
    if message.state not in ("pending", outcome):
        hint = f"rigctl queue inbox-show {message.id[-8:]}"
        raise Conflict("already_closed", f"{message.id} is closed as {message.state}", hint)
    return message


def _answer(tx: Tx, message: Message, state: str, fields: Fields) -> None:
    tx.change(message, state, {"state": state, "answered_at": tx.now, **fields})
    tx.touch(message, due_at=None)
    tx.drop(Notice, notice_id(message.id, message.destination))
    if message.rung:
        for seat in {message.destination, tx.roster.heir(message.sender).id}:
            tx.drop(Notice, notice_id(message.id, seat, REMINDER))


@rule(MailboxApi.inbox_absorb)
def absorb(tx: Tx, request: Absorb) -> Absorbed:
    message = _mine(tx, request.id, "absorbed")
    if message.item_id is None:
        item = intake.open_from(
            *(tx, tx.roster[message.destination], message.rig, message.body),
            [*intake.tags_of(message.tags), f"inbox:{message.id}"],
            summary=request.summary,
            priority=PRIORITIES[message.rank],
            tier=request.tier,
            source=message.sender,  # who then hears how the work ends
        )
        _answer(tx, message, "absorbed", {"item_id": item.id})
    return Absorbed(shown(message, told=True), present.shown(tx, linked(tx, str(message.item_id))))


@rule(MailboxApi.inbox_deny)
def deny(tx: Tx, request: Deny) -> EntryReply:
    message = _mine(tx, request.id, "denied")
    if message.state == "pending":
        _answer(tx, message, "denied", {"reason": request.reason})
        what = f"{message.id[-8:]} ({clip(message.body, 80)})"
        text = f"{message.destination} denied {what}: {clip(request.reason, 500)}"
        notices.post(
            tx, message.sender, "denied", message.id, text, action=False, rank=message.rank
        )
    return EntryReply(shown(message, told=True))


@rule(MailboxApi.inbox_read)
def read(tx: Tx, request: MarkRead) -> EntryReply:
    message = _mine(tx, request.id, "read")
    if message.state == "pending":
        _answer(tx, message, "read", {})
    return EntryReply(shown(message, told=True, room=None))


@on_due(Message)
def remind(tx: Tx, message: Message) -> None:
    """An entry that has no answer reminds its destination once, and later tells its sender."""
    if message.state != "pending" or message.rung >= 2:  # a rebuild sets every timer again
        tx.touch(message, due_at=None)
        return
    first, second, _ = tx.config.ladder_for("routine")
    what = f"{message.id[-8:]} ({clip(message.body, 80)})"
    waited = spell(tx.now - message.created_at)
    if message.rung == 0:
        seat, text = message.destination, f"{what} has been in your inbox for {waited}."
        text += f" {_what_next(message)}"
    else:
        seat, text = message.sender, f"{message.destination} has not answered {what} in {waited}."
    tx.change(message, "escalated", {"rung": message.rung + 1}, detail={"told": seat})
    tx.touch(message, due_at=tx.now + second - first if message.rung == 1 else None)
    notices.post(tx, seat, REMINDER, message.id, text, action=False, slot=REMINDER)


def forward(tx: Tx, seat: Seat, heir: Seat) -> None:
    """Pass a retiring seat's inbox to its heir."""
    pending = "destination = :seat AND state = 'pending' ORDER BY no"
    for message in tx.find(Message, pending, seat=seat.id):
        rig = opening.rig_for(heir, message.rig)
        tx.change(message, "forwarded", {"destination": heir.id, "rig": rig})
