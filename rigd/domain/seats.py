"""Adding and retiring seats."""

from rigctl.api import seat as api
from rigctl.api.base import Page
from rigctl.api.seat import AddSeats, Retired, RetireSeat, SeatApi
from rigctl.errors import Conflict, Denied, invalid
from rigd.domain import control, mailbox, notices, reviews, tokens, waits
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import linked, mark
from rigd.domain.rules import rule
from rigd.model.item import Item
from rigd.model.seat import HOST, HUMAN, Notice, Seat
from rigd.store.tx import Tx


def shown(seat: Seat) -> api.Seat:
    return api.Seat(seat.id, seat.rig, seat.kind, seat.lead, seat.retired_to is not None)


def ensure(tx: Tx, name: str, kind: str) -> Seat:
    """The seat of this full name, made or brought out of retirement if need be."""
    seat = tx.roster.get(name)
    if seat is None:
        rig = name.partition("@")[2]
        if rig == HOST and kind != "human":
            raise invalid(f"the rig {HOST} is for people", "choose another rig")
        return tx.add(Seat, name, "added", {"rig": rig, "kind": kind, "created_at": tx.now})
    if seat.kind != kind:
        raise Conflict("seat_exists", f"{name} exists, and its kind is {seat.kind}, not {kind}")
    if seat.retired_to:
        tx.change(seat, "returned", {"retired_to": None})
    return seat


def ensure_human(tx: Tx) -> None:
    ensure(tx, HUMAN, "human")


@rule(SeatApi.add)
def add(tx: Tx, request: AddSeats) -> Page[api.Seat]:
    if not request.seats:
        raise invalid("name at least one seat", "rigctl seat add dev@shop")
    if request.human and tx.caller.kind != "human" and not tx.caller.controller:
        require_person(tx.caller, "add a human seat")
    named = [name.partition("@")[2] for name in request.seats if "@" in name]
    rig = request.rig or (named[0] if named else tx.caller.rig)
    names = dict.fromkeys(tx.roster.new_name(name, rig) for name in request.seats)
    seats = [ensure(tx, name, "human" if request.human else "agent") for name in names]
    if request.lead:
        lead = tx.roster.resolve(request.lead, request.rig or seats[0].rig)
        if lead.kind == "pool":
            raise invalid(f"{lead.id} is a pool, which cannot lead")
        for seat in seats:
            if lead.id not in (seat.lead, seat.id):
                tx.change(seat, "lead-set", {"lead": lead.id})
    return Page([shown(seat) for seat in seats])


@rule(SeatApi.retire)
def retire(tx: Tx, request: RetireSeat) -> Retired:
    caller = tx.caller
    seat = tx.roster.resolve(request.seat, request.rig or caller.rig)
    heir = tx.roster.resolve(request.to, request.rig or seat.rig)
    if seat.id in (HUMAN, heir.id):
        raise invalid(f"{seat.id} cannot retire" + ("" if seat.id == HUMAN else " to itself"))
    if seat.kind == "human":
        require_person(caller, "retire a human seat")
        if heir.kind != "human":
            raise invalid("a person's work can only pass to a person")
    elif heir.kind == "pool" and seat.kind != "pool":
        raise invalid(f"{heir.id} is a pool, which could not read the notices of {seat.id}")
    elif not (caller.controller or caller.kind == "human" or caller.seat in (seat.id, seat.lead)):
        raise Denied("denied", f"only {seat.id}, its lead or a person may retire it")

    owned = tx.find(Item, "destination = :seat AND lane IS NOT NULL ORDER BY no", seat=seat.id)
    borrowed = tx.find(
        Item, "holder = :seat AND closed_at IS NULL AND destination <> :seat", seat=seat.id
    )
    asked = tx.find(Item, "wait_kind = 'person' AND blocked_on = :seat", seat=seat.id)
    reason = f"{seat.id} retired"
    for item in owned:
        control.reroute(tx, item, heir, reason)
    for item in borrowed:  # back to their pools
        control.reroute(tx, item, tx.roster[item.destination], reason)
    tx.change(seat, "retired", {"retired_to": heir.id})
    tokens.revoke_all(tx, seat.id)
    for item in asked:
        mark(tx, item, "wait-moved", {"blocked_on": heir.id}, reason)
        waits.ask_person(tx, item, "question")
    mailbox.forward(tx, seat, heir)
    _forward_notices(tx, seat, heir)
    return Retired(shown(seat), heir.id, len(owned) + len(borrowed) + len(asked))


def _forward_notices(tx: Tx, seat: Seat, heir: Seat) -> None:
    for notice in tx.find(Notice, "seat = :seat ORDER BY no", seat=seat.id):
        tx.drop(Notice, notice.id)
        if notice.kind == "displaced":
            continue
        kind, subject, text = notice.kind, notice.subject, notice.text
        if kind == reviews.KIND:  # the heir may be the row's holder
            reviews.ask_again(tx, linked(tx, subject))
        elif notice.action and subject.startswith("qitem-"):
            notices.ask(tx, heir.id, kind, linked(tx, subject), text)
        else:
            notices.post(tx, heir.id, kind, subject, text, action=bool(notice.action))
