"""A seat's line: its ready rows, in the order in which they are claimed.

The front of a line stays in memory from batch to batch, so most claims need no query.
"""

from bisect import bisect_left

from msgspec import Struct

from rigd.model.item import HELD_BACK, READY, Item
from rigd.store.tx import Tx

LOOK_AHEAD = 64
KEPT = 1024


class Line(Struct):
    # Each row's rank, number and id. No ready row that belongs before the last of them is missing.
    front: list[tuple[int, int, str]]
    whole: bool  # nor is any that belongs after it
    none_held_back: bool = False  # if that is known


def first(tx: Tx, seat: str, wanted: int) -> Item | None:
    """The row to claim next. `wanted` is how many the caller may go on to take."""
    line: Line | None = tx.lines.get(seat)
    if line and line.front:
        item = tx.in_memory(Item, line.front[0][2])
        if item and item.lane == READY and item.destination == seat:
            return item
    elif line and line.whole:
        return None
    # More than the batch can take, so that a short line is seen to be whole.
    count = max(wanted, min(2 * tx.size, LOOK_AHEAD)) + 1
    ready = f"destination = :seat AND lane = {READY} ORDER BY rank, no LIMIT :count"
    found = tx.find(Item, ready, seat=seat, count=count)
    tx.lines[seat] = Line([(item.rank, item.no, item.id) for item in found], len(found) < count)
    return found[0] if found else None


def has_more_to_come(tx: Tx, seat: str) -> bool:
    """Whether a seat whose line `first` has just found empty has rows that may yet join it."""
    line: Line = tx.lines[seat]
    is_pool = tx.roster[seat].kind == "pool"  # where a row that is held or parked may come back
    if line.none_held_back and not is_pool:
        return False
    lanes = f"lane {'>=' if is_pool else '='} {HELD_BACK}"
    found = tx.rows(f"SELECT 1 FROM item WHERE destination = :seat AND {lanes} LIMIT 1", seat=seat)
    line.none_held_back = not found
    return bool(found)


def place(tx: Tx, item: Item, lane: int | None) -> None:
    """Keep the line of a row's seat true, now that the row is in this lane."""
    line: Line | None = tx.lines.get(item.destination)
    if line is None:
        return
    if lane == HELD_BACK:
        line.none_held_back = False
    front, entry = line.front, (item.rank, item.no, item.id)
    at = bisect_left(front, entry)
    if at < len(front) and front[at] == entry:
        if lane != READY:
            del front[at]
    elif lane == READY and (line.whole or at < len(front)):
        front.insert(at, entry)
        if len(front) > KEPT:
            front.pop()
            line.whole = False
