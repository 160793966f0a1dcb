"""The ways in which an owner finishes with a row: done, failed, passed on or answered."""

from rigctl.api.item import CLOSURE_REASONS, ItemReply
from rigctl.api.queue import Complete, Fail, HandedOff, Handoff, QueueApi, Resolve, Update
from rigctl.errors import Conflict, invalid
from rigd.domain import (
    authority,
    claims,
    links,
    notices,
    opening,
    outcomes,
    ownership,
    present,
    requirements,
    waits,
)
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import NO_WAIT, load, mark, require_open
from rigd.domain.notices import clip
from rigd.domain.rules import rule
from rigd.model import ids
from rigd.model.item import Item
from rigd.model.seat import Seat
from rigd.model.times import to_ms
from rigd.store.tx import Fields, Tx

LONGEST_BACKOFF = 3_600_000
PASSING_ON = ("handed_off_to", "blocked_on", "escalation")
QUESTION = ("wait_kind", "blocked_on", "blocked_at", "wake_at", "watchdog", "question", "options")
VERB_FOR_STATE = {
    "in-progress": "claim, unblock or resolve",
    "pending": "unclaim",
    "blocked": "block",
    "handed-off": "handoff",
    "expired": "expire",
    "exhausted": "exhaust",
    "revoked": "revoke",
    "denied": "update --state done --closure-reason denied",
}


def succeed(tx: Tx, item: Item, event: str, note: str | None, fields: Fields) -> None:
    """The only way to success."""
    ownership.require_no_person_waits(item, "complete")
    claims.require_ungated(tx, item)
    if item.runtime_required:
        authority.require_bound(tx, item)
    if item.requires:
        requirements.require_met(tx, item)
    outcomes.close(tx, item, event, "done", "no-follow-on", note, fields)


@rule(QueueApi.complete)
def complete(tx: Tx, request: Complete) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "complete")
    succeed(tx, item, "completed", request.note, {"result": present.as_json(request.result)})
    return present.reply(tx, item)


def spend_attempt(
    tx: Tx, item: Item, event: str, fields: Fields, backoff: int, note: str | None = None
) -> None:
    """Count a failure or a lapse: the row returns to pending, or after the last one, closes."""
    failures = item.failures + 1
    fields = fields | {"failures": failures}
    if failures >= item.max_attempts:
        fields |= {"holder": item.holder, "worker": item.worker}  # a closed row shows its last
        outcomes.close(tx, item, event, "exhausted", "attempts_exhausted", note, fields)
        return
    if backoff:
        fields["not_before"] = max(tx.now + backoff, item.not_before or 0)
    claims.release(tx, item, event, fields | NO_WAIT, "is back for another attempt", note)


@rule(QueueApi.fail)
def fail(tx: Tx, request: Fail) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "fail")
    _fail(tx, item, request.error, request.note, retry=request.retry)
    return present.reply(tx, item)


def _fail(tx: Tx, item: Item, error: str | None, note: str | None, *, retry: bool) -> None:
    ownership.require_no_person_waits(item, "fail")
    authority.require_bound(tx, item)
    fields: Fields = {"error": error}
    if retry:
        backoff = min(tx.config.retry_backoff_ms << item.failures, LONGEST_BACKOFF)
        fields |= ownership.displace(tx, item)
        spend_attempt(tx, item, "failed", fields, backoff, note or error)
    else:
        fields["failures"] = item.failures + 1
        outcomes.close(tx, item, "failed", "failed", "failed", note or error, fields)


def pass_on(
    tx: Tx,
    item: Item,
    to: Seat,
    state: str,
    reason: str,
    note: str | None,
    overrides: Fields | None = None,
    fields: Fields | None = None,
) -> Item:
    """Close a row and open its successor. A wait on a person goes with the work."""
    overrides = overrides or {}
    authority.require_bound(tx, item)
    if item.runtime:
        authority.require_admitted(tx, item.runtime, to.id)
    if item.wait_kind == "person":
        overrides |= {name: getattr(item, name) for name in QUESTION} | {"state": "blocked"}
    else:
        ownership.require_person_to_redirect(tx, item, to, "pass on a row addressed to a person")
    successor = opening.open_successor(tx, item, to, overrides, note)
    outcomes.close(tx, item, "handed-off", state, reason, note, fields, successor)
    waits.announce_question(tx, successor)
    return successor


def _handoff(tx: Tx, request: Handoff, state: str) -> HandedOff:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "hand off")
    to = tx.roster.resolve(request.to, request.rig or item.rig)
    overrides = opening.described(
        tx, request.body, request.summary, request.priority, request.tier, request.tags,
        request.evidence_ref,
    )  # fmt: skip
    if request.summary is None and item.summary != opening.summary_from(item.body):
        overrides.pop("summary", None)  # one that somebody wrote outlives a new body
    successor = pass_on(tx, item, to, state, "handed_off_to", request.note, overrides)
    return HandedOff(present.shown(tx, item), present.shown(tx, successor))


@rule(QueueApi.handoff)
def handoff(tx: Tx, request: Handoff) -> HandedOff:
    return _handoff(tx, request, "handed-off")


@rule(QueueApi.handoff_and_complete)
def handoff_and_complete(tx: Tx, request: Handoff) -> HandedOff:
    return _handoff(tx, request, "done")


@rule(QueueApi.update)
def update(tx: Tx, request: Update) -> ItemReply:
    item = load(tx, request.id)
    state = request.state and request.state.lower()
    if state != "done" and (
        request.closure_reason or request.closure_target or request.result is not None
    ):
        raise invalid("--closure-reason, --closure-target and --result go with --state done")
    if state is None:
        _add_note(tx, item, request.note)
    elif state == "done":
        _close_with_reason(tx, item, request)
    elif state == "failed":
        ownership.authorize(tx, item, request, "fail")
        _fail(tx, item, request.note, None, retry=False)
    elif state == "canceled":
        ownership.authorize(tx, item, request, "cancel", overseers=True)
        outcomes.close(tx, item, "canceled", "canceled", "canceled", request.note)
    elif state in VERB_FOR_STATE:
        raise invalid(
            f"update does not make a row {state}", f"use rigctl queue {VERB_FOR_STATE[state]}"
        )
    else:
        raise invalid(f"there is no state {request.state!r}", "use done, failed or canceled")
    return present.reply(tx, item)


def _add_note(tx: Tx, item: Item, note: str | None) -> None:
    if note is None:
        raise invalid("there is nothing to update", "give --note, or --state done")
    mark(tx, item, "note", note=note)
    if ownership.is_holder(tx, item):
        claims.show_life(tx, item)
    elif item.closed_at is None:
        text = f"{tx.caller.seat} on {item.short}: {clip(note, 500)}"
        notices.inform(tx, item.owner, "note", item, text)


def _close_with_reason(tx: Tx, item: Item, request: Update) -> None:
    reason, target = request.closure_reason, request.closure_target
    if reason is None:
        raise invalid(
            "--state done needs --closure-reason", f"one of: {', '.join(CLOSURE_REASONS)}"
        )
    if (reason in PASSING_ON) != (target is not None):
        raise invalid(
            f"the reason {reason} {'takes no' if target else 'needs a'} --closure-target",
            None if target else "name the open row, or the seat, that carries on",
        )
    ownership.authorize(tx, item, request, "close")
    fields = {"result": present.as_json(request.result)}
    if reason == "no-follow-on":
        succeed(tx, item, "completed", request.note, fields)
    elif target is None:
        if reason != "canceled":
            ownership.require_no_person_waits(item, "close")
        outcomes.close(tx, item, "closed", "done", reason, request.note, fields)
    elif ids.means_item(target):
        _close_into(tx, item, load(tx, target), reason, request.note, fields)
    else:
        to = tx.roster.resolve(target, request.rig or item.rig)
        pass_on(tx, item, to, "done", reason, request.note, fields=fields)


def _close_into(
    tx: Tx, item: Item, target: Item, reason: str, note: str | None, fields: Fields
) -> None:
    """Close a row because another, already open, carries its work."""
    ownership.require_no_person_waits(item, "close")
    claims.require_ungated(tx, item)
    if item.requires or item.runtime_required:
        raise Conflict(
            "evidence_missing" if item.requires else "wrong_state",
            f"{item.id} requires {'evidence' if item.requires else 'a runtime'}, "
            "which cannot pass to a row that is already open",
            "name a seat as the target: the row that opens for it has the same terms",
        )
    if target.closed_at is not None:
        raise Conflict(
            "dead_wait",
            f"{target.id} is closed as {target.state}, so it cannot carry the work on",
            "name an open row, or a seat",
        )
    # A parent that joins on this row is released by its closing, so it is not part of a cycle.
    joined = item.parent == target.id and target.wait_kind == "children"
    if not joined:
        links.refuse_cycle(tx, item, [target])
    outcomes.close(tx, item, "closed", "done", reason, note, fields, target)
    if joined and item.watched:  # but a sibling that waited for this row now waits for the parent
        links.refuse_cycle(tx, target, links.waits_for(tx, target))
    outcomes.await_outcome(tx, item, target)


def _require_same_question(item: Item, asked_at: int) -> None:
    """An answer to one question must not open the gate of the next."""
    if asked_at != (item.blocked_at or item.created_at):
        raise Conflict(
            "question_changed",
            f"{item.id} no longer asks the question that you answered",
            f"rigctl queue show {item.short}",
        )


@rule(QueueApi.resolve)
def resolve(tx: Tx, request: Resolve) -> ItemReply:
    require_person(tx.caller, "resolve")
    item = load(tx, request.id)
    decision = request.decision
    note = f"{decision}\n\n{request.note}" if request.note else decision
    to_person = tx.roster[item.destination].kind == "human" and item.closed_at is None
    if request.asked_at and (item.wait_kind == "person" or to_person):
        _require_same_question(item, to_ms(request.asked_at, "asked_at"))
    if item.wait_kind == "person":
        why = f"{tx.caller.seat} decided: {clip(decision, 1000)}"
        why += f" (asked: {clip(str(item.question))})"
        waits.wake(tx, item, "resolved", why, note, {"decision": decision})
    elif to_person:
        succeed(tx, item, "resolved", note, {"decision": decision})
    elif item.decision is not None:
        raise Conflict("already_resolved", f"{item.id} was decided: {clip(item.decision, 500)}")
    else:
        require_open(item)
        raise Conflict(
            "wrong_state", f"{item.id} does not wait on a person", "rigctl view show escalations"
        )
    return present.reply(tx, item)
