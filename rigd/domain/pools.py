"""What is particular to rows whose destination is a pool."""

from collections import Counter
from collections.abc import Iterable

from rigctl import money
from rigctl.api import pool as api
from rigctl.api.stop_file import Look
from rigctl.errors import Denied, NotFound, invalid
from rigd.domain import notices, pool_ladder, totals
from rigd.domain.lifecycle import hinted
from rigd.model.caller import Caller
from rigd.model.item import READY, Item
from rigd.model.pool import COUNTS, Pool
from rigd.model.roster import Roster
from rigd.model.seat import Seat
from rigd.store.engine import Row
from rigd.store.tx import Fields, Tx

# How many of a pool's open rows stand where.
CENSUS = f"""
SELECT 'ready', count(*) FROM item WHERE destination = :pool AND lane = {READY}
UNION ALL
SELECT CASE WHEN failed_gates > 0 THEN 'stranded' ELSE state END, count(*)
FROM item WHERE destination = :pool AND lane > {READY} GROUP BY 1
""" + "".join(
    # In the same statement, so that a row that closes meanwhile is counted once.
    f"UNION ALL SELECT '{count}', {count} FROM pool WHERE id = :pool\n"
    for count in COUNTS
)


def seat_named(roster: Roster, name: str, rig: str | None, *, retired: bool = False) -> Seat:
    try:
        seat = roster.recognise(name, rig, retired=retired)
    except NotFound as error:
        error.hint = "rigctl pool list -A"
        raise
    if seat.kind != "pool":
        raise invalid(f"{seat.id} is a seat, but not a pool", "rigctl pool list")
    return seat


def terms(tx: Tx, seat: str) -> Pool:
    pool = tx.get(Pool, seat)
    assert pool is not None, seat
    return pool


def named(tx: Tx, name: str, rig: str | None) -> Pool:
    return terms(tx, seat_named(tx.roster, name, rig or tx.caller.rig).id)


def require_member(caller: Caller, seat: Seat, verb: str) -> None:
    if not (caller.rig == seat.rig or caller.kind == "human" or caller.controller):
        raise Denied("not_destination", f"only seats of the rig {seat.rig} {verb} {seat.id}")


def require_manager(tx: Tx, pool: Pool, verb: str) -> None:
    """A worker must not lift the limits that it works under."""
    caller, owner = tx.caller, tx.roster.heir(pool.owner)
    if not (caller.seat in (owner.id, owner.lead) or caller.kind == "human" or caller.controller):
        raise Denied("denied", f"only {owner.id}, its lead or a person may {verb} {pool.id}")


def row_defaults(tx: Tx, seat: Seat) -> Fields:
    return {"max_attempts": terms(tx, seat.id).max_attempts}


def must_look(pool: Pool, looked: dict[str, bool] | None) -> Look | None:
    """What the caller has yet to look for."""
    unknown = pool.stop_file and pool.stop_file not in (looked or ())
    return Look(str(pool.stop_file)) if unknown else None


def saw_stop_file(tx: Tx, pool: Pool, looked: dict[str, bool] | None) -> None:
    if looked and pool.stop_file in looked and looked[pool.stop_file] != pool.stopped:
        tx.touch(pool, stopped=1 - pool.stopped)


def shown(pool: Pool, census: Iterable[Row]) -> api.Pool:
    count: Counter[str] = Counter()
    for where, rows in census:
        count[where] += rows
    cause, detail = pool_ladder.why_paused(pool) or (None, None)
    return api.Pool(
        name=pool.id,
        owner=pool.owner,
        pending=sum(count[each] for each in ("ready", "pending", "stranded", "awaiting-runtime")),
        ready=count["ready"],
        stranded=count["stranded"],
        claimed=count["in-progress"],
        blocked=count["blocked"],
        done=count["done"],
        failed=count["failed"],
        unacknowledged=count["unacknowledged"],
        canceled=count["canceled"],
        passed_on=count["passed_on"],
        paused=cause is not None,
        paused_for=cause,
        detail=detail,
        spent_usd=money.dollars(pool.spent),
        max_usd=None if pool.cap is None else money.dollars(pool.cap),
        tokens=pool.tokens,
        uncosted=pool.uncosted,
        max_retries=pool.max_attempts - 1,
        lease_seconds=pool.lease / 1000,
        rung=pool.rung,
        stop_file=pool.stop_file,
        prompt=pool.prompt,
    )


def status(tx: Tx, pool: Pool) -> api.Pool:
    return shown(pool, tx.rows(CENSUS, pool=pool.id))


def row_ready(tx: Tx, item: Item) -> None:
    """A pool gets no notice for each row: it climbs the ladder if nobody claims them."""
    pool_ladder.arm(tx, terms(tx, item.destination), item.tier)
    tx.hints[_proof_hint(item.destination)] = item.id


def row_closed(tx: Tx, item: Item) -> None:
    """A pool sends one summary when it drains, not an outcome for each row."""
    pool = terms(tx, item.destination)
    totals.row_closed(tx, item)
    sources = (pool.sources or "").split()
    if item.first_source not in sources:
        tx.touch(pool, sources=" ".join([*sources, item.first_source]))
    summarise_if_drained(tx, pool)


def _proof_hint(pool: str) -> str:
    """It is too long to be taken for a short id."""
    return f"an open row of {pool}"


def _has_open_rows(tx: Tx, pool: Pool) -> bool:
    """One open row proves it. The last in line serves longest, so few closings need a query."""
    proof = hinted(tx, _proof_hint(pool.id))
    if proof and proof.closed_at is None and proof.destination == pool.id:
        return True
    last = "lane IS NOT NULL ORDER BY lane DESC, rank DESC, no DESC LIMIT 1"
    found = tx.find(Item, f"destination = :pool AND {last}", pool=pool.id)
    if found:
        tx.hints[_proof_hint(pool.id)] = found[0].id
    return bool(found)


def summarise_if_drained(tx: Tx, pool: Pool) -> None:
    if not pool.sources or _has_open_rows(tx, pool):
        return
    pool_ladder.calm(tx, pool)
    now = status(tx, pool)
    counts = {"failed": now.failed, "canceled": now.canceled, "passed on": now.passed_on}
    text = f"{pool.id} has drained: {now.done} done"
    text += "".join(f", {count} {how}" for how, count in counts.items() if count)
    text += f"; {money.spell(now.spent_usd)} spent." if pool.spent else "."
    text += f" Runs of unknown cost: {pool.uncosted}." if pool.uncosted else ""
    if now.unacknowledged:
        text += f" Next: rigctl pool requeue {pool.id}, or rigctl ack"
    for seat in dict.fromkeys([pool.owner, *pool.sources.split()]):
        notices.post(
            *(tx, seat, "drained", pool.id, text),
            action=now.unacknowledged > 0,
            slot="summary",
            even_self=bool(tx.caller.worker),  # one of the seat's workers is not the seat
        )
    tx.touch(pool, sources=None)


def unacknowledged(tx: Tx, pool: str) -> list[Item]:
    """The failures that a pool's summary stands for."""
    where = "unacked_failure = 1 AND rig = :rig AND destination = :pool ORDER BY no"
    return tx.find(Item, where, rig=tx.roster[pool].rig, pool=pool)


def refresh(tx: Tx) -> None:
    """Work out every pool's soft state afresh, as after a rebuild from history."""
    totals.recount_rows(tx)
    totals.recount_costs(tx)
    for pool in tx.find(Pool, "TRUE"):
        tx.touch(pool, due_at=tx.now)
