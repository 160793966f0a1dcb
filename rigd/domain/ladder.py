"""The ladder: a row that nobody moves reminds its owner, then a lead, then a person."""

from rigctl.durations import spell
from rigd.domain import notices, present, schedule, waits
from rigd.domain.lifecycle import NO_RUNG, mark, reschedule
from rigd.domain.notices import clip
from rigd.domain.rules import on_absence
from rigd.model.item import WORKING, Item
from rigd.model.pool import Pool
from rigd.model.seat import Presence
from rigd.store.tx import Tx

NOTICEABLE = 60_000
REROUTE = "rigctl queue fallback {id} --destination SEAT"
RESOLVE = "rigctl queue resolve {id} --decision …"
NOTE = "find out why, and say so with rigctl queue update {id} --note TEXT"
# What is wrong, and what the owner and then anyone else can do about it.
TROUBLES = {
    "unclaimed": ("has waited {span} for {owner} to claim it", "rigctl queue claim {id}", REROUTE),
    "silent": ("has had no sign of {owner} for {span}", "rigctl queue heartbeat {id}", REROUTE),
    "overdue": ("is past its deadline with {owner}", "close it, hand it off or block it", REROUTE),
    "lapsed": ("has a lapsed lease", "rigctl queue heartbeat {id}", "rigctl queue retry {id}"),
    "unanswered": (
        "has reminders that {owner} has not answered",
        "rigctl queue unblock {id}, or rigctl ack {id}",
        REROUTE,
    ),
    "failed-dependency": (
        "depends on a row that did not succeed",
        *["requeue that row, or rigctl queue cancel {id}"] * 2,
    ),
    "awaiting-runtime": ("has no runtime", *["rigctl queue bind-runtime {id} --runtime NAME"] * 2),
}


def climb(tx: Tx, item: Item) -> None:
    """Fire the row's next rung, if it is due."""
    seat_kind = tx.roster[item.destination].kind
    due_at = schedule.rung_at(item, tx.config, seat_kind)
    if due_at is None or due_at > tx.now:
        return
    trouble = str(schedule.trouble(item, seat_kind))
    if trouble == "unclaimed" and seat_kind == "agent" and _queues_behind_moving_work(tx, item):
        return
    rung = item.rung + 1
    target = present.rung_target(item, tx.roster, rung)
    detail = {"rung": rung, "trouble": trouble, "told": target}
    mark(tx, item, "escalated", {"rung": rung, "rung_at": tx.now}, detail=detail)
    if trouble == "undecided":
        waits.ask_person(tx, item, "reminder")
        return
    kind = "reminder" if target == item.owner else "stuck"
    notices.ask(tx, target, kind, item, _complaint(tx, item, trouble, target))


def _complaint(tx: Tx, item: Item, trouble: str, target: str) -> str:
    what, own_remedy, remedy = TROUBLES[trouble]
    is_person = tx.roster[target].kind == "human"
    if target == item.owner:
        remedy = RESOLVE if is_person and trouble == "unclaimed" else own_remedy
    elif not is_person and (target != item.source or trouble == "lapsed"):
        remedy = NOTE  # the other remedies are not this seat's to use
    words = {"id": item.short, "owner": item.owner, "span": spell(tx.now - (item.seen_at or 0))}
    text = f"{item.short} ({clip(item.summary, 80)}) {what.format(**words)}."
    if target == item.owner:  # this takes the place of a notice that it may never have read
        asked = item.decision and item.question
        said = ("Asked", asked), ("Decided", item.decision), ("Continue", item.continuation)
        text += "".join(f" {label}: {clip(each, 500)}." for label, each in said if each)
    return f"{text} Next: {remedy.format(**words)}"


def _queues_behind_moving_work(tx: Tx, item: Item) -> bool:
    """If so, the row's wait is counted from that work's last move."""
    presence = tx.get(Presence, item.destination)
    moved_at = presence and presence.moved_at
    if not moved_at or not 0 <= tx.now - moved_at < tx.config.ladder_for(item.tier)[0]:
        return False
    if item.rung:
        mark(tx, item, "revived", NO_RUNG)
        notices.settle(tx, item, but=item.destination)
    reschedule(tx, item, seen_at=moved_at)
    return True


@on_absence
def keep_pace(tx: Tx, gap: int) -> None:
    """Setting the clock back must not put off the moment at which somebody is told."""
    if gap > -NOTICEABLE:
        return
    tx.execute("UPDATE presence SET moved_at = moved_at + :gap", gap=gap)
    for item in tx.find(Item, "closed_at IS NULL"):
        if item.rung_at:
            tx.change(item, "clock-moved", {"rung_at": item.rung_at + gap})
        # A holder's silence is shifted along with its lease.
        waiting_since = item.seen_at + gap if item.seen_at and item.lane != WORKING else None
        reschedule(tx, item, seen_at=waiting_since)
    for pool in tx.find(Pool, "due_at IS NOT NULL"):
        if pool.rung_at:
            tx.change(pool, "clock-moved", {"rung_at": pool.rung_at + gap})
        tx.touch(pool, due_at=tx.now)
