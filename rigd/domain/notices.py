"""Telling seats things, in the transaction that caused them."""

from rigd.model.item import Item
from rigd.model.seat import Notice, Presence
from rigd.store.tx import Tx

ALL_NOTICES = "notices"  # the topic of every new notice, whoever it is for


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


def inform(tx: Tx, seat: str, kind: str, item: Item, text: str) -> None:
    post(tx, seat, kind, item.id, text, action=False, rank=item.rank)


def _is_someone_else(tx: Tx, item: Item) -> bool:
    """Whether the caller only shares a seat's name with the one who must hear."""
    caller = tx.caller
    if caller.auth == "unnamed":
        return True  # a script, not the person
    return item.holder == caller.seat and item.worker != caller.worker


def settle(tx: Tx, item: Item) -> None:
    """The row has moved, which answers all that was asked about it, except a person's question."""
    if item.told:
        kept = None
        for seat in item.told.split():
            if item.wait_kind == "person" and seat == item.blocked_on:
                kept = seat
            else:
                tx.drop(Notice, notice_id(item.id, seat))
        tx.touch(item, told=kept)


def saw(tx: Tx, seat: str, field: str = "seen_at") -> None:
    """Note that a seat called (`seen_at`), or that work addressed to it moved (`moved_at`)."""
    if not tx.throttled((seat, field), 1000):
        tx.put(Presence, seat, {field: tx.now})
