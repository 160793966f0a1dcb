"""Decisions about a row that come from outside it: its source's, or a controller's."""

from rigctl.api.control import Cancel, ControlApi, Decision, Fallback, Requeue, Retry
from rigctl.api.item import ItemReply
from rigctl.durations import UNITS, milliseconds
from rigctl.errors import Conflict, Denied, invalid
from rigd.domain import (
    authority,
    claims,
    closing,
    links,
    notices,
    opening,
    outcomes,
    ownership,
    pools,
    present,
    requirements,
    totals,
    waits,
)
from rigd.domain.identity import require_controller, require_person
from rigd.domain.lifecycle import linked, load, mark, move, require_open
from rigd.domain.notices import clip
from rigd.domain.rules import rule
from rigd.model.item import WORKING, Item
from rigd.model.seat import Seat
from rigd.model.times import spell_time
from rigd.store.tx import Fields, Tx


def reroute(tx: Tx, item: Item, to: Seat, reason: str | None) -> None:
    """Give an open row to another seat. A wait goes with it."""
    former, left = item.owner, tx.roster[item.destination]
    colleague = ownership.held_by_colleague(tx, item)
    fields = ownership.displace(tx, item)
    fields |= {"destination": to.id, "rig": opening.rig_for(to, item.rig)}
    state = "pending" if item.state == "in-progress" else item.state
    move(tx, item, "rerouted", state, fields, reason, {"from": former, "to": to.id})
    twin = opening.twin_key(item.source, item.destination, item.summary)
    tx.touch(item, twin=twin, delivered_at=None, acked_at=None)
    because = f" ({clip(reason)})" if reason else ""
    if former != to.id:
        why = f"it was rerouted to {to.id}{because}"
        claims.tell_displaced(tx, item, former, why, even_self=colleague)
    opening.offer(tx, item, "assigned", f"rerouted from {former}", reason)
    if item.lane:  # not ready, so it was not offered
        text = f"{item.short} was rerouted to you, and is still waiting: {clip(item.summary)}."
        notices.inform(tx, to.id, "assigned", item, text)
    if left.kind == "pool":
        pools.summarise_if_drained(tx, pools.terms(tx, left.id))


@rule(ControlApi.fallback)
def fallback(tx: Tx, request: Fallback) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "reroute", overseers=True)
    to = tx.roster.resolve(request.destination, request.rig or item.rig)
    if to.id == item.destination and item.holder is None:
        raise invalid(f"{item.id} is already waiting for {to.id}")
    ownership.require_person_to_redirect(tx, item, to, "give a person's row to an agent")
    requirements.require_not_judge(requirements.of(item), to)
    if item.runtime:
        authority.require_admitted(tx, item.runtime, to.id)
    reroute(tx, item, to, request.reason or request.note)
    return present.reply(tx, item)


@rule(ControlApi.cancel)
def cancel(tx: Tx, request: Cancel) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "cancel", overseers=True)
    outcomes.close(tx, item, "canceled", "canceled", "canceled", request.reason or request.note)
    return present.reply(tx, item)


def _decided_row(tx: Tx, request: Decision, verb: str) -> Item:
    require_controller(tx.caller, verb)
    item = load(tx, request.id)
    require_open(item)
    return item


def _require_lapsed(item: Item) -> None:
    if item.lane == WORKING and item.lapsed:
        return
    why = "has no running lease"
    if item.lane == WORKING and item.lease_until:
        why = f"has a lease until {spell_time(item.lease_until)}"
    raise Conflict(
        "lease_not_lapsed",
        f"{item.id} {why}",
        f"to take it from its holder anyway: rigctl queue unclaim {item.short} --force",
    )


@rule(ControlApi.retry)
def retry(tx: Tx, request: Retry) -> ItemReply:
    backoff = milliseconds(request.backoff or 0, "backoff", allow_zero=True)
    if backoff > UNITS["d"]:
        raise invalid("backoff may be at most 24h")
    item = _decided_row(tx, request, "retry")
    _require_lapsed(item)
    if item.failures + 1 >= item.max_attempts:
        raise Conflict(
            "attempts_exhausted",
            f"{item.id} is on the last of its {item.max_attempts} attempts",
            f"rigctl queue exhaust {item.short}",
        )
    holder, fields = item.holder, ownership.displace(tx, item, even_self=True)
    closing.spend_attempt(tx, item, "retried", fields, backoff, request.reason)
    claims.tell_displaced(tx, item, holder, "its lease lapsed")
    return present.reply(tx, item)


@rule(ControlApi.expire)
def expire(tx: Tx, request: Decision) -> ItemReply:
    item = _decided_row(tx, request, "expire")
    _require_lapsed(item)
    outcomes.close(tx, item, "expired", "expired", "lease_expired", request.reason)
    return present.reply(tx, item)


@rule(ControlApi.exhaust)
def exhaust(tx: Tx, request: Decision) -> ItemReply:
    require_controller(tx.caller, "exhaust")
    item = load(tx, request.id)
    if item.state != "exhausted":
        require_open(item)
        if item.holder is None or item.failures + 1 < item.max_attempts:
            raise Conflict(
                "attempts_remain",
                f"{item.id} is not on its last attempt: "
                f"{item.failures} of {item.max_attempts} are used",
                f"rigctl queue cancel {item.short}",
            )
        closing.spend_attempt(tx, item, "exhausted", {}, 0, request.reason)
    return present.reply(tx, item)


@rule(ControlApi.revoke)
def revoke(tx: Tx, request: Decision) -> ItemReply:
    item = _decided_row(tx, request, "revoke")
    outcomes.close(tx, item, "revoked", "revoked", "authority_revoked", request.reason)
    return present.reply(tx, item)


def concerns(tx: Tx, item: Item) -> bool:
    """Whether the caller has a say in what becomes of a row that has closed."""
    parties = item.source, item.first_source, item.destination, item.holder
    return tx.caller.controller or tx.caller.seat in parties


def acknowledge_failure(tx: Tx, item: Item) -> None:
    if item.unacked_failure:
        totals.acknowledging(tx, item)
        mark(tx, item, "acknowledged", {"unacked_failure": 0})
        notices.settle(tx, item)


def _question_again(tx: Tx, item: Item) -> Fields:
    """Work that ended at a person's gate starts again at that gate."""
    if item.unanswered_by is None:
        return {}
    if item.runtime_required:  # it must start by awaiting a runtime, so it cannot be blocked
        require_person(tx.caller, "requeue work that was waiting on a person")
        return {}
    return {
        "state": "blocked",
        "wait_kind": "person",
        "blocked_on": tx.roster.heir(item.unanswered_by).id,
        "blocked_at": tx.now,
        "options": item.options,
    }


@rule(ControlApi.requeue)
def requeue(tx: Tx, request: Requeue) -> ItemReply:
    item = load(tx, request.id)
    if item.closed_at is None or item.succeeded or item.successor:
        did = f"went on as {item.successor}" if item.successor else f"is {item.state}"
        raise Conflict(
            "wrong_state", f"only a row that ended badly can be requeued, and {item.id} {did}"
        )
    if item.state == "revoked":
        require_controller(tx.caller, "requeue revoked work")
    if not concerns(tx, item):
        raise Denied(
            "denied", f"only the source or owner of {item.id}, or a person, may requeue it"
        )
    to = tx.roster.heir(item.destination)
    if request.destination:
        to = tx.roster.resolve(request.destination, request.rig or item.rig)
    ownership.require_person_to_redirect(tx, item, to, "give a person's row to an agent")
    parent = links.last_opened_for(tx, linked(tx, item.parent)) if item.parent else None
    overrides = {"expires_at": None, "not_before": None, "parent": parent and parent.id}
    overrides |= _question_again(tx, item)
    successor = opening.open_successor(tx, item, to, overrides, request.note)
    waits.announce_question(tx, successor)
    totals.requeuing(tx, item)
    mark(tx, item, "requeued", {"successor": successor.id, "unacked_failure": 0}, request.note)
    notices.settle(tx, item)
    outcomes.follow(tx, item, successor, revives=True)
    # Waits made since the row closed may lead back to the dependents that now follow it.
    needed = [linked(tx, link.target) for link in links.dependencies(tx, successor)]
    links.refuse_cycle(tx, successor, needed)
    return present.reply(tx, successor)
