"""Running totals, so that reading a pool or its spend costs the same however long its history.

They are soft: `recount_rows` and `recount_costs` work them out afresh from the records.
"""

from collections import Counter, defaultdict

from rigctl.errors import invalid
from rigd.model.digests import digest
from rigd.model.item import Item
from rigd.model.pool import COUNTS, Pool, Spend, SpendTotal
from rigd.store.tx import Tx

LARGEST = 2**62
# The count of a pool that a closed row is in, by its reason. Any other is a failure.
ENDINGS = {
    "no-follow-on": "done",
    "canceled": "canceled",
    **dict.fromkeys(("handed_off_to", "blocked_on", "escalation"), "passed_on"),
}
CLOSED = """
SELECT destination, closure_reason, count(*), count(successor), sum(unacked_failure)
FROM item WHERE pooled = 1 GROUP BY destination, closure_reason
"""
GROUPING = ("rig", "pool", "seat", "mission")
SUMS = ("nanos", "tokens", "items", "last_at")
COSTS = f"""
SELECT {", ".join(GROUPING)}, coalesce(sum(nanos), 0), sum(tokens), count(DISTINCT item), max(at)
FROM spend GROUP BY {", ".join(GROUPING)}
"""


def _ending(reason: str | None) -> str:
    return ENDINGS.get(reason or "", "failed")


def _count(tx: Tx, item: Item, count: str, by: int) -> None:
    if item.pooled and by and (pool := tx.get(Pool, item.destination)):
        tx.touch(pool, **{count: getattr(pool, count) + by})


def row_closed(tx: Tx, item: Item) -> None:
    _count(tx, item, _ending(item.closure_reason), 1)
    _count(tx, item, "unacknowledged", item.unacked_failure)


def acknowledging(tx: Tx, item: Item) -> None:
    _count(tx, item, "unacknowledged", -item.unacked_failure)


def requeuing(tx: Tx, item: Item) -> None:
    """The row leaves the counts, as its successor will stand for it."""
    _count(tx, item, _ending(item.closure_reason), -1)
    acknowledging(tx, item)


def recount_rows(tx: Tx) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, reason, rows, continued, unacknowledged in tx.rows(CLOSED):
        ending = _ending(reason)
        counts[name][ending] += rows if ending == "passed_on" else rows - continued
        counts[name]["unacknowledged"] += int(unacknowledged)
    for pool in tx.find(Pool, "TRUE"):
        tx.touch(pool, **{count: counts[pool.id][count] for count in COUNTS})


def require_storable(*sums: int) -> None:
    if max(sums) > LARGEST:
        raise invalid("that would take the total spend past what can be stored")


def _total_id(spend: Spend) -> str:
    return digest(*(getattr(spend, name) for name in GROUPING))


def add_cost(tx: Tx, spend: Spend) -> None:
    """Call this before the report is stored."""
    id = _total_id(spend)
    earlier = tx.find(Spend, "item = :item", item=spend.item) if spend.item else None
    total = tx.get(SpendTotal, id) or SpendTotal(id)
    total.nanos += spend.nanos or 0
    total.tokens += spend.tokens
    total.items += earlier is not None and id not in map(_total_id, earlier)
    total.last_at = max(total.last_at, spend.at)
    require_storable(total.nanos, total.tokens)
    fields = {name: getattr(spend, name) for name in GROUPING}
    tx.put(SpendTotal, id, fields | {name: getattr(total, name) for name in SUMS})


def recount_costs(tx: Tx) -> None:
    """Also for after a redaction, as a total holds a copy of its mission."""
    tx.execute("DELETE FROM spend_total")
    for row in tx.rows(COSTS):
        group, sums = row[: len(GROUPING)], map(int, row[len(GROUPING) :])
        fields = dict(zip((*GROUPING, *SUMS), (*group, *sums), strict=True))
        tx.put(SpendTotal, digest(*group), fields)
