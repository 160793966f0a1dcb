"""What is particular to rows whose destination is a pool."""

from rigctl.api.queue import Claim
from rigd.domain import notices, schedule
from rigd.model.item import Item
from rigd.model.pool import Pool
from rigd.model.seat import Seat
from rigd.store.tx import Fields, Tx


def terms(tx: Tx, seat: str) -> Pool:
    pool = tx.get(Pool, seat)
    assert pool is not None, seat
    return pool


def row_defaults(tx: Tx, seat: Seat) -> Fields:
    return {"max_attempts": terms(tx, seat.id).max_attempts}


def why_paused(tx: Tx, pool: Pool, request: Claim) -> str | None:
    return f"{pool.id} is paused" if pool.paused else None


def row_ready(tx: Tx, item: Item) -> None:
    """A pool gets no notice for each row: its claimers are woken instead."""
    schedule.announce_ready(tx, item.destination)


def row_closed(tx: Tx, item: Item) -> None:
    """A pool sends one summary when it drains, not an outcome for each row."""
    still_open = "SELECT 1 FROM item WHERE destination = :pool AND lane IS NOT NULL LIMIT 1"
    if not tx.rows(still_open, pool=item.destination):
        text = f"{item.destination} has drained."
        notices.post(tx, item.first_source, "drained", item.destination, text, action=False)
