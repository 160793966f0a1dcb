"""Recording what work cost, and holding a pool to its cap."""

from msgspec import json

from rigctl import money
from rigctl.api.pool import Budget, BudgetAdd, NoCost, PoolApi, Recorded
from rigctl.errors import invalid
from rigd.domain import pool_ladder, pools
from rigd.domain.lifecycle import load
from rigd.domain.rules import rule
from rigd.model.caller import DAEMON
from rigd.model.item import Item
from rigd.model.pool import Pool, Spend
from rigd.store.tx import Tx

LARGEST_TOTAL = 2**62
COSTED = "SELECT 1 FROM spend WHERE item = :id AND at >= :since AND nanos IS NOT NULL LIMIT 1"
UNCOSTED = (
    "the run on {id} succeeded but reported no cost, so the cap cannot be kept. Have the command "
    "print total_cost_usd or write RIG_USAGE_FILE, or remove the cap; then resume the pool"
)


def _pool_of(tx: Tx, item: Item) -> Pool | None:
    return pools.terms(tx, item.destination) if tx.roster[item.destination].kind == "pool" else None


def _mission_of(item: Item) -> str | None:
    tags: list[str] = json.decode(item.tags or "[]")
    return next((tag.removeprefix("mission:") for tag in tags if tag.startswith("mission:")), None)


def _budget(pool: Pool | None) -> Budget | None:
    if pool is None:
        return None
    cap = None if pool.cap is None else money.dollars(pool.cap)
    paused = pool_ladder.why_paused(pool) is not None
    return Budget(pool.id, money.dollars(pool.spent), cap, pool.tokens, paused)


@rule(PoolApi.budget_add)
def budget_add(tx: Tx, request: BudgetAdd) -> Recorded:
    """A displaced holder may report too: its result is void, but its money is spent."""
    if request.usd is None and request.tokens is None:
        raise invalid("give --usd, --tokens or both")
    nanos = None if request.usd is None else money.nanos(request.usd, "usd")
    tokens, caller = request.tokens or 0, tx.caller
    item = load(tx, request.item) if request.item else None
    if request.name:  # it holds even for a row that has been rerouted since
        rig = request.rig or (item.rig if item else None)
        pool: Pool | None = pools.named(tx, request.name, rig)
    elif item:
        pool = _pool_of(tx, item)
    else:
        raise invalid("name a pool, or a row with --item", "rigctl pool list")
    seat = tx.roster[pool.id if pool else item.destination]  # type: ignore[union-attr]
    pools.require_member(caller, seat, "record the cost of")
    fields = {
        "at": tx.now,
        "rig": seat.rig,
        "pool": pool and pool.id,
        "seat": caller.seat,
        "worker": caller.worker,
        "item": item and item.id,
        "nanos": nanos,
        "tokens": tokens,
        "mission": item and _mission_of(item),
    }
    tx.add(Spend, f"spend-{tx.head.seq + 1}", "recorded", fields)
    if pool:
        was_spent_out = pool.spent_out
        totals = {"spent": pool.spent + (nanos or 0), "tokens": pool.tokens + tokens}
        if max(totals.values()) > LARGEST_TOTAL:
            raise invalid(f"that would take the totals of {pool.id} past what can be stored")
        tx.change(pool, "spent", totals)
        if pool.spent_out and not was_spent_out:
            pool_ladder.halted(tx, pool)
    return Recorded(money.dollars(nanos or 0), tokens, _budget(pool))


@rule(PoolApi.no_cost)
def no_cost(tx: Tx, request: NoCost) -> Recorded:
    item = load(tx, request.id)
    pools.require_member(tx.caller, tx.roster[item.destination], "record the cost of")
    pool = _pool_of(tx, item)
    capped = pool and pool.cap is not None and not pool.paused_by
    if pool and capped and not tx.rows(COSTED, id=item.id, since=item.claimed_at or 0):
        reason = UNCOSTED.format(id=item.short)
        tx.change(pool, "paused", {"paused_by": DAEMON.seat, "pause_reason": reason})
        pool_ladder.halted(tx, pool)
    return Recorded(0, 0, _budget(pool))
