"""Recording what work cost, and holding a pool to its cap."""

from msgspec import json

from rigctl import money
from rigctl.api.pool import Budget, BudgetAdd, NoCost, PoolApi, Recorded
from rigctl.errors import invalid
from rigd.domain import ownership, pool_ladder, pools, totals
from rigd.domain.lifecycle import load
from rigd.domain.rules import rule
from rigd.model.caller import DAEMON
from rigd.model.item import Item
from rigd.model.pool import Pool, Spend
from rigd.model.seat import Seat
from rigd.store.tx import Fields, Tx

IN_A_ROW = 10  # unsuccessful runs of unknown cost that a capped pool puts up with
COSTED = "SELECT 1 FROM spend WHERE item = :id AND at >= :since AND nanos IS NOT NULL LIMIT 1"
UNCOSTED = (
    "{what} no cost, so the cap cannot be kept. Have the command print total_cost_usd or write "
    "RIG_USAGE_FILE, or remove the cap; then resume the pool"
)


def _charged(tx: Tx, request: BudgetAdd | NoCost, item: Item | None) -> tuple[Seat, Pool | None]:
    """A pool that is named is charged even if the row has left it since, or it has retired."""
    if request.name:
        rig = request.rig or (item.rig if item else tx.caller.rig)
        seat = pools.seat_named(tx.roster, request.name, rig, retired=item is not None)
    elif item:
        seat = tx.roster[item.destination]
    else:
        raise invalid("name a pool, or a row with --item", "rigctl pool list")
    pools.require_member(tx.caller, seat, "record the cost of")
    return seat, tx.get(Pool, seat.id)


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
    seat, pool = _charged(tx, request, item)
    fields: Fields = {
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
    id = f"spend-{tx.head.seq + 1}"
    totals.add_cost(tx, Spend(id, **fields))
    tx.add(Spend, id, "recorded", fields)
    if pool:
        was_spent_out = pool.spent_out
        sums = {"spent": pool.spent + (nanos or 0), "tokens": pool.tokens + tokens}
        totals.require_storable(*sums.values())
        tx.change(pool, "spent", sums | ({} if nanos is None else {"uncosted_in_a_row": 0}))
        if pool.spent_out and not was_spent_out:
            pool_ladder.halted(tx, pool)
    return Recorded(money.dollars(nanos or 0), tokens, _budget(pool))


@rule(PoolApi.no_cost)
def no_cost(tx: Tx, request: NoCost) -> Recorded:
    item = load(tx, request.id)
    _, pool = _charged(tx, request, item)
    # A holder whose lease lapsed was counted then.
    if pool and (request.succeeded or not ownership.was_displaced(tx, item)):
        _count_uncosted(tx, pool, item, succeeded=request.succeeded)
    return Recorded(0, 0, _budget(pool))


def run_ended(tx: Tx, item: Item) -> None:
    """A pool's row is being taken from a holder that fell silent."""
    _count_uncosted(tx, pools.terms(tx, item.destination), item, succeeded=False)


def _count_uncosted(tx: Tx, pool: Pool, item: Item, *, succeeded: bool) -> None:
    """In a capped pool, count a run of unknown cost, and pause if the cap has become a fiction."""
    if pool.cap is None or tx.rows(COSTED, id=item.id, since=item.claimed_at or 0):
        return
    in_a_row = pool.uncosted_in_a_row + 1
    fields = {"uncosted": pool.uncosted + 1, "uncosted_in_a_row": in_a_row}
    tx.change(pool, "uncosted", fields, detail={"row": item.id})
    if (succeeded or in_a_row >= IN_A_ROW) and not pool.paused_by:
        what = (
            f"the run on {item.short} succeeded but" if succeeded else f"{in_a_row} runs in a row"
        )
        reason = UNCOSTED.format(what=f"{what} reported")
        tx.change(pool, "paused", {"paused_by": DAEMON.seat, "pause_reason": reason})
        pool_ladder.halted(tx, pool)
