"""Parking a row, and waking it. A parked row always has something that will wake it."""

from msgspec import json

from rigctl.api.item import ItemReply
from rigctl.api.queue import Block, QueueApi, Unblock
from rigctl.durations import milliseconds
from rigctl.errors import Conflict, Invalid, NotFound, invalid
from rigd.domain import links, notices, opening, ownership, present
from rigd.domain.lifecycle import NO_CLAIM, NO_WAIT, load, move, wrong_state
from rigd.domain.notices import clip
from rigd.domain.rules import rule
from rigd.model import ids
from rigd.model.item import Item
from rigd.model.times import to_ms
from rigd.model.watchdog import Watchdog
from rigd.store.tx import Fields, Tx

EXTERNAL = "external:"


@rule(QueueApi.block)
def block(tx: Tx, request: Block) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "block")
    ownership.require_no_person_waits(item, "block")
    if item.state == "awaiting-runtime":
        raise wrong_state(item)
    fields = {
        "wake_at": _wake_time(tx, request),
        "watchdog": _watchdog(tx, request.wake_watchdog),
        "blocked_at": item.blocked_at or tx.now,
        "continuation": request.continuation,
        "decision": None,
        "options": None,
        "question": None,
        "evidence_ref": request.evidence_ref or item.evidence_ref,
    }
    fields |= _blocker(tx, item, request)
    if request.option and fields["wait_kind"] != "person":
        raise invalid("--option offers answers to a person", "add --on human")
    if fields["wait_kind"] == "person":  # the question dates from now, whatever wait came before
        fields |= resumed_deadline(tx, item) | {"blocked_at": tx.now}
    asked = request.summary if fields["wait_kind"] == "person" else None
    note = "\n\n".join(filter(None, (asked, request.note))) or None
    # What follows `external:` is users' text, which a detail may not hold.
    on = "external" if fields["wait_kind"] == "external" else fields["blocked_on"]
    move(tx, item, "blocked", "blocked", fields, note, {"on": on})
    if item.wait_kind == "person":
        ask_person(tx, item, "question")
    return present.reply(tx, item)


def _wake_time(tx: Tx, request: Block) -> int | None:
    if request.wake_at is None:
        after = request.wake_after
        return None if after is None else tx.now + milliseconds(after, "wake_after")
    if request.wake_after is not None:
        raise invalid("give --wake-after or --wake-at, not both")
    return to_ms(request.wake_at, "wake_at")  # one that has passed fires at once


def load_job(tx: Tx, given: str) -> Watchdog:
    job = tx.get(Watchdog, given.lower()) or tx.get(Watchdog, f"job-{given.lower()}")
    if job is None:
        raise NotFound("not_found", f"there is no watchdog job {given}", "rigctl watchdog list")
    return job


def _watchdog(tx: Tx, given: str | None) -> str | None:
    if given is None:
        return None
    job = load_job(tx, given)
    if job.state != "running":
        raise Conflict("dead_wait", f"{job.id} is stopped, so it will wake nobody")
    return job.id


def _blocker(tx: Tx, item: Item, request: Block) -> Fields:
    on = (request.on or "").strip()
    timer = request.wake_after is not None or request.wake_at is not None
    if not on or on.lower().startswith(EXTERNAL):
        if not (timer or request.wake_watchdog):
            raise Invalid(
                "no_wake",
                f"nothing would wake {item.id}",
                "add --wake-after 15m or --wake-watchdog JOB, or block --on a row or a person",
            )
        if not on and timer:
            return {"wait_kind": "timer", "blocked_on": "timer"}
        what = on[len(EXTERNAL) :] if on else "watchdog"
        if not what.strip():
            raise invalid("say what it waits for", "--on 'external:the vendor replies'")
        return {"wait_kind": "external", "blocked_on": EXTERNAL + what}
    if on.lower() == "children":
        children = links.open_children(tx, item)
        if not children:
            raise Conflict("dead_wait", f"{item.id} has no open children to wait for")
        if stuck := next((child for child in children if child.failed_gates), None):
            raise Conflict(
                "dead_wait",
                f"the child {stuck.id} depends on a row that did not succeed",
                "requeue that row, or cancel the child",
            )
        links.refuse_cycle(tx, item, children)
        return {"wait_kind": "children", "blocked_on": "children"}
    if ids.means_item(on):
        blocker = links.live_end(tx, load(tx, on))
        if blocker.closed_at is not None:
            raise Conflict(
                "dead_wait", f"cannot wait for {blocker.id}: it is closed as {blocker.state}"
            )
        links.refuse_cycle(tx, item, [blocker])
        links.watch(tx, blocker)
        return {"wait_kind": "row", "blocked_on": blocker.id}
    return _question(tx, item, request, on)


def _question(tx: Tx, item: Item, request: Block, on: str) -> Fields:
    person = tx.roster.resolve(on, request.rig or item.rig)
    if person.kind != "human":
        raise invalid(
            f"{person.id} is not a person, and a row cannot wait on an agent as such",
            f"create a row for {person.id}, then block --on that row",
        )
    if not (request.summary and request.evidence_ref):
        raise invalid(
            "a wait on a person needs --summary and --evidence-ref",
            "say plainly what is to be decided, and where to look",
        )
    return {
        "wait_kind": "person",
        "blocked_on": person.id,
        "question": request.summary,
        "options": present.as_json(request.option or None),
    }


def ask_person(tx: Tx, item: Item, kind: str) -> None:
    options = f"[{clip(' | '.join(json.decode(item.options)), 200)}] " if item.options else ""
    text = (
        f"{item.owner} asks: {clip(str(item.question), 300)} {options}"
        f"(see {clip(str(item.evidence_ref))}). "
        f"Next: rigctl queue resolve {item.short} --decision …"
    )
    notices.ask(tx, str(item.blocked_on), kind, item, text, even_self=True)


def announce_question(tx: Tx, item: Item) -> None:
    """If a row has opened with the question of the one before it, tell both sides."""
    if item.wait_kind == "person":
        ask_person(tx, item, "question")
        text = f"{item.short} from {item.source} is yours, and waits on a person."
        notices.inform(tx, item.destination, "assigned", item, text)


def resumed_deadline(tx: Tx, item: Item) -> Fields:
    """A deadline pauses while a row is blocked."""
    if item.deadline and item.blocked_at:
        return {"deadline": item.deadline + tx.now - item.blocked_at}
    return {}


def resumed_expiry(tx: Tx, item: Item) -> Fields:
    """Expiry pauses while a row waits on a person."""
    if item.wait_kind == "person" and item.expires_at and item.blocked_at:
        return {"expires_at": item.expires_at + tx.now - item.blocked_at}
    return {}


def wake(
    tx: Tx,
    item: Item,
    event: str,
    why: str,
    note: str | None = None,
    fields: Fields | None = None,
) -> None:
    """End a wait. The row goes back to its holder, or to pending if it has none or is a pool's."""
    fields = NO_WAIT | resumed_expiry(tx, item) | (fields or {})
    if item.holder is None or tx.roster[item.destination].kind == "pool":
        move(tx, item, event, "pending", fields | NO_CLAIM, note)
        opening.offer(tx, item, event, f"is back ({why})", item.continuation)
        return
    move(tx, item, event, "in-progress", fields | resumed_deadline(tx, item) | {"lapsed": 0}, note)
    if event != "unblocked" or tx.forced:
        carry_on = f" Continue: {clip(item.continuation, 500)}" if item.continuation else ""
        notices.ask(tx, item.holder, event, item, f"{item.short} is back: {why}.{carry_on}")
    notices.saw(tx, item.destination, "moved_at")


@rule(QueueApi.unblock)
def unblock(tx: Tx, request: Unblock) -> ItemReply:
    item = load(tx, request.id)
    ownership.authorize(tx, item, request, "unblock")
    ownership.require_no_person_waits(item, "unblock")
    if item.state != "blocked":
        raise wrong_state(item)
    wake(tx, item, "unblocked", f"{tx.caller.seat} ended the wait", request.note)
    return present.reply(tx, item)
