"""Who may move a row, and the fence that keeps a displaced holder out."""

from msgspec import json

from rigctl.api.item import Move
from rigctl.errors import Conflict, Denied
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import NO_CLAIM, require_open
from rigd.model.caller import Caller
from rigd.model.item import Item
from rigd.model.seat import Seat
from rigd.store.tx import Fields, Tx


def worker_of(caller: Caller, seat_kind: str) -> str | None:
    """In a pool, an unnamed caller's terminal is its worker name."""
    return caller.worker or (caller.terminal if seat_kind == "pool" else None)


def holds(caller: Caller, item: Item, seat_kind: str) -> bool:
    return item.holder == caller.seat and item.worker == worker_of(caller, seat_kind)


def is_holder(tx: Tx, item: Item) -> bool:
    return holds(tx.caller, item, tx.roster[item.destination].kind)


def held_by_colleague(tx: Tx, item: Item) -> bool:
    """Whether another worker of the caller's own seat holds the row."""
    return item.holder == tx.caller.seat and not is_holder(tx, item)


def holder_name(item: Item) -> str:
    return f"{item.holder} (worker {item.worker})" if item.worker else str(item.holder)


def was_displaced(tx: Tx, item: Item) -> bool:
    if item.displaced is None:
        return False
    worker = worker_of(tx.caller, tx.roster[item.destination].kind)
    return [tx.caller.seat, worker] in json.decode(item.displaced)


def displace(tx: Tx, item: Item, *, even_self: bool = False) -> Fields:
    """The fields that clear a row's claim, and fence its holder out unless it is letting go."""
    if item.holder is None or (is_holder(tx, item) and not even_self):
        return dict(NO_CLAIM)
    displaced = json.decode(item.displaced or "[]")
    if [item.holder, item.worker] not in displaced:
        displaced.append([item.holder, item.worker])
    return NO_CLAIM | {"displaced": json.encode(displaced).decode()}


def authorize(tx: Tx, item: Item, request: Move, verb: str, *, overseers: bool = False) -> None:
    """Refuse unless the caller may move this open row.

    That is its holder, or its destination while it has none. With `overseers`, its source and
    any controller may too.
    """
    caller = tx.caller
    if request.attempt not in (None, item.attempt):
        raise _lost(item, f"attempt {request.attempt} is over")
    if request.force:
        require_person(caller, "use --force")
        require_open(item)
        tx.forced = True
        return
    holder = is_holder(tx, item)
    if was_displaced(tx, item) and not (overseers and caller.controller):
        if not holder:
            raise _lost(item, "your claim was taken away")
        if request.attempt is None and item.closed_at is None:
            raise Conflict(
                "attempt_required",
                f"{item.id} was taken from a holder that looks just like you",
                "add --attempt N, with the number that your own claim printed",
            )
    require_open(item)
    if item.destination == caller.seat and caller.auth == "unnamed":
        if not (overseers and item.source == caller.seat):
            require_person(caller, f"{verb} a row addressed to a person")
    elif not (
        holder
        or (item.holder is None and item.destination == caller.seat)
        or (overseers and (caller.controller or item.source == caller.seat))
    ):
        raise _not_yours(caller, item, verb)


def _lost(item: Item, why: str) -> Conflict:
    held = item.holder and item.closed_at is None
    now = f"held by {holder_name(item)}" if held else item.state
    return Conflict(
        "claim_lost",
        f"{why}: {item.id} is now {now}",
        f"stop work on it; you may leave a note: rigctl queue update {item.short} --note TEXT",
    )


def _not_yours(caller: Caller, item: Item, verb: str) -> Denied:
    whose = f"held by {holder_name(item)}" if item.holder else f"addressed to {item.destination}"
    if caller.kind == "human":
        hint = f"act as its owner with --as {item.owner}, or override with --as human --force"
    elif item.holder == caller.seat:
        hint = f"to continue it yourself: rigctl queue claim {item.short} --takeover"
    else:
        hint = f"you may leave a note: rigctl queue update {item.short} --note TEXT"
    return Denied("not_holder", f"{caller.seat} may not {verb} {item.id}: it is {whose}", hint)


def require_person_to_redirect(tx: Tx, item: Item, to: Seat, what: str) -> None:
    """Only a person may give a person's row to an agent or a pool."""
    if tx.roster[item.destination].kind == "human" and to.kind != "human":
        require_person(tx.caller, what)


def require_no_person_waits(item: Item, verb: str) -> None:
    if item.wait_kind == "person":
        raise Conflict(
            "waiting_on_person",
            f"cannot {verb} {item.id}: it waits on {item.blocked_on}",
            f"a person answers with: rigctl queue resolve {item.short} --decision TEXT",
        )
