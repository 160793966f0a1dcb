"""What an open row is waiting for, and when something next happens to it."""

from rigd.config import Config
from rigd.model.item import HELD_BACK, PARKED, READY, WORKING, Item

RUNGS = 3
LANES = {"in-progress": WORKING, "blocked": PARKED}


def ready_topic(seat: str) -> str:
    return f"ready {seat}"


def lane_of(item: Item, now: int) -> int | None:
    if item.closed_at is not None:
        return None
    if item.state == "pending":
        return HELD_BACK if item.gates or (item.not_before or 0) > now else READY
    return LANES.get(item.state, HELD_BACK)


def trouble(item: Item, seat_kind: str) -> str | None:
    """Why a row will climb the ladder if nothing happens. None if something else will move it."""
    if item.lane == READY:
        return None if seat_kind == "pool" else "unclaimed"  # a pool climbs as one
    if item.lane == WORKING:
        return "lapsed" if item.lapsed else "overdue" if item.overdue else "silent"
    if item.wait_kind == "person":
        return "undecided"
    if item.failed_gates:
        return "failed-dependency"
    if item.state == "awaiting-runtime":
        return "awaiting-runtime"
    if item.wait_kind == "external" and item.wake_at is None and item.told:
        return "unanswered"  # a watchdog's reminder is outstanding
    return None


def rung_at(item: Item, config: Config, seat_kind: str) -> int | None:
    """When the row's next rung fires."""
    if item.rung >= RUNGS or trouble(item, seat_kind) is None:
        return None
    steps = config.ladder_for(item.tier)
    if item.rung and item.rung_at:
        # Counted from the last rung, so that after a long sleep they do not all fire at once.
        return item.rung_at + steps[item.rung] - steps[item.rung - 1]
    since = item.seen_at or item.updated_at
    if item.overdue and item.deadline:
        since = min(since, item.deadline)
    return since + steps[0]


def due_at(item: Item, config: Config, seat_kind: str) -> int | None:
    times = [rung_at(item, config, seat_kind)]
    if item.wait_kind != "person":
        times.append(item.expires_at)
    if item.lane == WORKING:
        times.append(None if item.overdue else item.deadline)
        times.append(None if item.lapsed else item.lease_until)
    elif item.lane == PARKED:
        times.append(item.wake_at)
    elif item.lane == HELD_BACK and item.state == "pending" and not item.gates:
        times.append(item.not_before)
    return min(filter(None, times), default=None)
