"""Telling seats things, in the transaction that caused them."""

from msgspec import json

from rigd.model.caller import DAEMON
from rigd.model.item import READY, Item
from rigd.model.seat import Notice, Presence
from rigd.store.tx import Tx

ALL_NOTICES = "notices"  # the topic of every new notice, whoever it is for
TO_PEOPLE = "notices to people"
RUNG_KINDS = ("reminder", "stuck")  # what the ladder sends to a row's owner, and to others
# Notices to `:seat` that ask for action on something other than a row that is its to move.
ALARMS = """seat = :seat AND action = 1 AND NOT EXISTS (
    SELECT 1 FROM item WHERE item.id = notice.subject AND closed_at IS NULL
        AND notice.seat IN (destination, holder, blocked_on)
)"""


def topic(seat: str) -> str:
    return f"notices {seat}"


def notice_id(subject: str, seat: str, slot: str = "") -> str:
    return f"{subject} {seat} {slot}"


def clip(text: str, length: int = 120) -> str:
    """Text as one short line."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"


def post(
    tx: Tx,
    seat: str,
    kind: str,
    subject: str,
    text: str,
    *,
    action: bool,
    rank: int = 2,
    slot: str | None = None,
    even_self: bool = False,
) -> str | None:
    """Store a notice about any record. Returns the seat told, which may be a retired one's heir.

    A notice replaces an outstanding one of the same subject, seat and slot. Those that ask for
    action share a slot, and those that inform each get their own, unless `slot` says otherwise.
    A seat is not woken by its own write: it is spared information, and a request for action is
    kept for its brief as already delivered.
    """
    seat = tx.roster.heir(seat).id
    own = seat == tx.caller.seat and not even_self
    if (own and not action) or tx.roster[seat].kind == "pool":
        return None
    tx.head.notice_no = no = tx.head.notice_no + 1
    if slot is None:
        slot = "" if action else str(no)
    fields = {
        "no": no,
        "seat": seat,
        "kind": kind,
        "subject": subject,
        "action": int(action),
        "rank": rank,
        "created_at": tx.now,
        "delivered_at": tx.now if own else 0,
        "text": text,
    }
    tx.put(Notice, notice_id(subject, seat, slot), fields)
    if not own:
        tx.wake(topic(seat))
        tx.wake(ALL_NOTICES)
        if tx.roster[seat].kind == "human":
            tx.wake(TO_PEOPLE)
    return seat


def ask(
    tx: Tx, seat: str, kind: str, item: Item, text: str, *, even_self: bool | None = None
) -> None:
    """Ask a seat to act on a row. The row's next move acknowledges it."""
    if even_self is None:
        even_self = _is_someone_else(tx, item)
    told = post(tx, seat, kind, item.id, text, action=True, rank=item.rank, even_self=even_self)
    if told and told not in (item.told or "").split():
        tx.touch(item, told=f"{item.told} {told}" if item.told else told)
    if item.lane == READY and told == item.destination and kind not in RUNG_KINDS:
        # Each offer starts the row's trail again. A seat knows of what it did itself.
        knows_at = tx.now if told == tx.caller.seat and not even_self else None
        if (item.delivered_at, item.acked_at) != (knows_at, None):
            tx.touch(item, delivered_at=knows_at, acked_at=None)


def inform(tx: Tx, seat: str, kind: str, item: Item, text: str, *, even_self: bool = False) -> None:
    post(tx, seat, kind, item.id, text, action=False, rank=item.rank, even_self=even_self)


def _is_someone_else(tx: Tx, item: Item) -> bool:
    """Whether the caller only shares a seat's name with the one who must hear."""
    caller = tx.caller
    if caller.auth == "unnamed":
        return True  # a script, not the person
    return item.holder == caller.seat and item.worker != caller.worker


def settle(tx: Tx, item: Item, *, but: str | None = None) -> None:
    """The row has moved, which answers all that was asked about it, except a person's question."""
    if item.told:
        kept = None
        for seat in item.told.split():
            if seat == (item.blocked_on if item.wait_kind == "person" else but):
                kept = seat
            else:
                tx.drop(Notice, notice_id(item.id, seat))
        tx.touch(item, told=kept)
    if item.displaced and [item.holder, item.worker] in json.decode(item.displaced):
        # It has the row again, so being told to stop work on it would now be wrong.
        stale = "seat = :seat AND delivered_at = 0 AND subject = :id AND kind = 'displaced'"
        for notice in tx.find(Notice, stale, seat=item.holder, id=item.id):
            tx.drop(Notice, notice.id)


def saw(tx: Tx, seat: str, field: str = "seen_at") -> None:
    """Note that a seat called (`seen_at`), or that work addressed to it moved (`moved_at`)."""
    if tx.caller is DAEMON and field == "moved_at":
        return  # a timer is no sign that the seat will get to the rest of its queue
    if not 0 <= tx.now - tx.recent.get((seat, field), 0) < 1000:
        tx.recent[seat, field] = tx.now
        tx.put(Presence, seat, {field: tx.now})
