"""Taking a row, keeping it and letting it go."""

from rigctl.api import item as api
from rigctl.api.item import ItemReply
from rigctl.api.queue import Claim, Claimed, Heartbeat, QueueApi, Unclaim
from rigctl.durations import milliseconds
from rigctl.errors import Conflict, Denied, invalid
from rigd.domain import (
    authority,
    lines,
    links,
    notices,
    opening,
    ownership,
    pool_ladder,
    pools,
    present,
    sessions,
)
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import (
    NO_CLOCKS,
    NO_RUNG,
    load,
    move,
    require_open,
    reschedule,
    wrong_state,
)
from rigd.domain.rules import rule
from rigd.model.caller import Caller
from rigd.model.item import READY, WORKING, Item
from rigd.model.pool import Pool
from rigd.model.roster import Roster
from rigd.model.seat import Seat
from rigd.model.times import spell_time
from rigd.store.tx import Fields, Tx


def source_of(request: Claim, caller: Caller, roster: Roster) -> Seat:
    """The seat whose line a `claim --next` takes from."""
    return roster.recognise(request.from_ or caller.seat, request.rig or caller.rig)


# A claim that got nothing is asked again under its key, as when it waits.
@rule(QueueApi.claim, per_worker=True, stored_as=lambda reply: reply if reply.item else None)
def claim(tx: Tx, request: Claim) -> Claimed:
    if request.id is None:
        return _claim_next(tx, request)
    if request.next or request.from_ or request.wait is not None or request.count != 1:
        raise invalid("name a row, or use --next (with --from, --wait and --count), not both")
    item = load(tx, request.id)
    require_open(item)
    pool = _admit(tx, tx.roster[item.destination])
    if item.authority:
        authority.require(tx, item)
    if request.takeover and item.holder:
        _take_over(tx, item, request, pool)
    else:
        _require_ready(tx, item)
        if pool and (shut := _shut(tx, pool, request)):
            if shut.look_for:
                return shut
            raise Conflict("paused", str(shut.detail), f"rigctl pool status {pool.id}")
        _take(tx, item, request, pool)
    return Claimed(present.shown(tx, item, full=True), task_prompt=pool.prompt if pool else None)


def _claim_next(tx: Tx, request: Claim) -> Claimed:
    if not (request.next or request.from_) or request.takeover:
        raise invalid("name the row to claim, or use --next", "rigctl queue list --owned")
    seat = source_of(request, tx.caller, tx.roster)
    pool = _admit(tx, seat)
    if pool and (shut := _shut(tx, pool, request)):
        return shut
    taken: list[api.Item] = []
    while len(taken) < request.count and (item := lines.first(tx, seat.id, request.count)):
        if not (item.authority and authority.ends(tx, item)):
            _take(tx, item, request, pool)
            taken.append(present.shown(tx, item, full=True))
    items = taken if request.count > 1 else None
    if taken:
        return Claimed(taken[0], items, task_prompt=pool.prompt if pool else None)
    if lines.has_more_to_come(tx, seat.id):
        return Claimed(None, items, "waiting", f"{seat.id} has open rows, but none is ready")
    return Claimed(None, items, "empty", f"{seat.id} has nothing to claim")


def _shut(tx: Tx, pool: Pool, request: Claim) -> Claimed | None:
    """The reply to a claim on a pool that is paused, or may be."""
    items: list[api.Item] | None = [] if request.count > 1 else None
    look = None if pool.paused_by or pool.spent_out else pools.must_look(pool, request.looked)
    if look:
        detail = f"{pool.id} has a stop file: look for it, and claim again with `looked`"
        return Claimed(None, items, "paused", detail, look_for=look)
    pools.saw_stop_file(tx, pool, request.looked)
    why = pool_ladder.why_paused(pool)
    return why and Claimed(None, items, "paused", why[1])


def _admit(tx: Tx, seat: Seat) -> Pool | None:
    """Refuse unless the caller may claim this seat's rows. Returns its terms if it is a pool."""
    caller = tx.caller
    if seat.kind == "pool":
        pools.require_member(caller, seat, "claim from")
        return pools.terms(tx, seat.id)
    if seat.id != caller.seat:
        raise Denied(
            "not_destination",
            f"only {seat.id} claims its rows, and you are {caller.seat}",
            f"add --as {seat.id}" if caller.kind == "human" else "rigctl queue list --owned",
        )
    if seat.kind == "human":
        require_person(caller, "claim a row addressed to a person")
    return None


def _require_ready(tx: Tx, item: Item) -> None:
    if item.lane == READY:
        return
    ownership.require_no_person_waits(item, "claim")
    if item.lane == WORKING and item.worker and ownership.is_holder(tx, item):
        carry_on = f"carry on with it: rigctl queue show {item.short}"
        raise Conflict("already_claimed", f"you hold {item.id} already", carry_on)
    if item.lane == WORKING:
        same_seat = item.holder == tx.caller.seat
        raise Conflict(
            "already_claimed",
            f"{item.id} is held by {ownership.holder_name(item)}",
            f"if that worker is gone: rigctl queue claim {item.short} --takeover"
            if same_seat
            else "rigctl queue claim --next",
        )
    require_ungated(tx, item)
    if item.state == "pending" and item.not_before:
        raise Conflict("not_due", f"{item.id} is not due until {spell_time(item.not_before)}")
    raise wrong_state(item)


def require_ungated(tx: Tx, item: Item) -> None:
    if item.gates:
        first = [each.target for each in links.dependencies(tx, item)[:3]]
        more = f" and {item.gates - 3} more" if item.gates > 3 else ""
        raise Conflict(
            "gated",
            f"{item.id} depends on {', '.join(first)}{more}, which must succeed first",
            f"rigctl queue show {first[0][-8:]}",
        )


def _claim_fields(tx: Tx, item: Item, request: Claim, pool: Pool | None) -> Fields:
    lease = pool.lease if pool else item.lease
    return {
        "holder": tx.caller.seat,
        "worker": ownership.worker_of(tx.caller, "pool" if pool else "agent"),
        "attempt": item.attempt + 1,
        "claimed_at": tx.now,
        "deadline": tx.now + tx.config.deadline_for(item.tier),
        "lease": lease if request.lease is None else milliseconds(request.lease, "lease"),
    }


def _take(tx: Tx, item: Item, request: Claim, pool: Pool | None) -> None:
    move(tx, item, "claimed", "in-progress", _claim_fields(tx, item, request, pool))
    notices.saw(tx, item.destination, "moved_at")
    if pool:
        pool_ladder.claimed(tx, pool, item)
        sessions.joined_pool(tx, item)


def _take_over(tx: Tx, item: Item, request: Claim, pool: Pool | None) -> None:
    if item.holder != tx.caller.seat:
        raise Conflict(
            "already_claimed",
            f"{item.id} is held by {ownership.holder_name(item)}",
            "--takeover only continues a row that your own seat holds",
        )
    fields = ownership.displace(tx, item, even_self=True) | _claim_fields(tx, item, request, pool)
    if item.blocked_at:  # the deadline is paused, and resumes from there
        fields["deadline"] -= tx.now - item.blocked_at
    move(tx, item, "taken-over", item.state, fields, detail={"from_worker": item.worker})


def release(
    tx: Tx, item: Item, event: str, fields: Fields, why: str, note: str | None = None
) -> None:
    """Return a row to pending, and tell its seat. `fields` must clear the claim."""
    move(tx, item, event, "pending", fields, note)
    opening.offer(tx, item, "returned", why)


def tell_displaced(
    tx: Tx, item: Item, holder: str | None, why: str, *, even_self: bool = False
) -> None:
    if holder:
        text = f"{item.short} is no longer yours: {why}. Stop work on it."
        notices.inform(tx, holder, "displaced", item, text, even_self=even_self)


@rule(QueueApi.unclaim)
def unclaim(tx: Tx, request: Unclaim) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "release")
    holder, fields = item.holder, ownership.displace(tx, item)
    if holder is None:
        raise wrong_state(item, "nobody holds it")
    fields["continuation"] = opening.continuation_with(item, request.note)
    if item.state == "blocked":  # the wait goes on, and ends in pending
        move(tx, item, "unclaimed", "blocked", fields, request.note)
    else:
        release(tx, item, "unclaimed", fields, "was released", request.note)
    tell_displaced(tx, item, holder, f"{tx.caller.seat} released it")
    return present.reply(tx, item)


def show_life(tx: Tx, item: Item) -> None:
    """The holder is alive: renew its lease, and take the row off the ladder if it can be."""
    if item.lane != WORKING:
        return
    if item.lapsed or (item.rung and not item.overdue):
        fields = {"lapsed": 0} if item.overdue else NO_CLOCKS | NO_RUNG
        tx.change(item, "revived", fields | {"deadline": item.deadline})
        if not item.overdue:
            notices.settle(tx, item)
    reschedule(tx, item, seen_at=tx.now)
    notices.saw(tx, item.destination, "moved_at")


@rule(QueueApi.heartbeat)
def heartbeat(tx: Tx, request: Heartbeat) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "heartbeat")
    if item.holder is None:
        raise wrong_state(item, f"claim it first: rigctl queue claim {item.short}")
    if request.note:
        tx.change(item, "note", {"updated_at": tx.now}, request.note)
    show_life(tx, item)
    return present.reply(tx, item)
