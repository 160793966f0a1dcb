"""What happens to a row when its time comes, and what an absence of the daemon forgives."""

from rigctl.durations import spell
from rigd.domain import (
    claims,
    closing,
    ladder,
    notices,
    opening,
    outcomes,
    ownership,
    spending,
    waits,
)
from rigd.domain.lifecycle import mark, reschedule
from rigd.domain.rules import on_absence, on_due
from rigd.model.item import HELD_BACK, WORKING, Item
from rigd.store.tx import Tx


@on_due(Item)
def fall_due(tx: Tx, item: Item) -> None:
    def passed(time: int | None) -> bool:
        return time is not None and time <= tx.now

    lane = item.lane
    reschedule(tx, item)
    if item.closed_at is not None:
        return
    if lane == HELD_BACK:
        opening.offer(tx, item, "assigned", f"from {item.source} is due", item.error)
    if passed(item.expires_at) and item.wait_kind != "person":
        outcomes.close(tx, item, "expired", "expired", "expired")
    elif passed(item.wake_at):
        _ring(tx, item)
    elif item.lane == WORKING and passed(item.lease_until) and not item.lapsed:
        lapse(tx, item)
    elif item.lane == WORKING and passed(item.deadline) and not item.overdue:
        mark(tx, item, "overdue", {"overdue": 1})
        text = f"{item.short} is past its deadline. Close it, hand it off, or block it."
        notices.ask(tx, item.owner, "overdue", item, text)
    else:
        ladder.climb(tx, item)


def _ring(tx: Tx, item: Item) -> None:
    if item.wait_kind == "person":  # a timer never opens a person's gate
        mark(tx, item, "reminded", {"wake_at": None})
        waits.ask_person(tx, item, "reminder")
    else:
        waits.wake(tx, item, "woken", "its timer fired")


def lapse(tx: Tx, item: Item) -> None:
    """A pool takes its row back. A named seat keeps it until a controller decides."""
    if tx.roster[item.destination].kind == "pool":
        spending.run_ended(tx, item)
        holder, fields = item.holder, ownership.displace(tx, item, even_self=True)
        closing.spend_attempt(tx, item, "lapsed", fields | {"error": "its lease lapsed"}, 0)
        if item.closed_at is None:
            claims.tell_displaced(tx, item, holder, "its lease lapsed")
        return
    mark(tx, item, "lapsed", {"lapsed": 1})
    text = (
        f"Your lease on {item.short} lapsed. If you are on it: rigctl queue heartbeat {item.short}"
    )
    notices.ask(tx, item.owner, "lapsed", item, text)


@on_absence
def forgive(tx: Tx, gap: int) -> None:
    """No holder could show life while no daemon ran, so their clocks skip that time."""
    for item in tx.find(Item, f"holder IS NOT NULL AND closed_at IS NULL AND lane = {WORKING}"):
        # A deadline is history, so it moves only for an absence that is worth an entry.
        if abs(gap) > 2 * tx.config.pulse_ms and item.deadline and not item.overdue:
            why = f"no daemon ran for {spell(gap)}" if gap > 0 else "the clock was set back"
            tx.change(item, "deadline-moved", {"deadline": item.deadline + gap}, why)
        reschedule(tx, item, seen_at=min((item.seen_at or tx.now) + gap, tx.now))
