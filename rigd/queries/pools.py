"""Reading pools."""

from rigctl.api import pool as api
from rigctl.api.base import Page
from rigctl.api.pool import Ahead, ListPools, LookAhead, PoolApi, PoolReply, Status
from rigd.domain import pools
from rigd.model.item import HELD_BACK, READY, WORKING
from rigd.model.pool import Pool
from rigd.queries.context import Context, handler

AHEAD = f"""
SELECT
    count(*),
    count(*) FILTER (WHERE lane = {READY}),
    count(*) FILTER (WHERE lane = {WORKING}),
    count(*) FILTER (WHERE failed_gates > 0),
    min(CASE
        WHEN lane = {HELD_BACK} AND state = 'pending' AND gates = 0 THEN not_before
        WHEN wait_kind <> 'person' THEN wake_at
    END)
FROM item WHERE destination = :seat AND lane IS NOT NULL
"""


async def status_of(cx: Context, pool: Pool) -> api.Pool:
    return pools.shown(pool, await cx.store.rows(pools.CENSUS, pool=pool.id))


@handler(PoolApi.status)
async def status(cx: Context, request: Status) -> PoolReply:
    """Until the caller has looked for the stop file, this goes by the last claimer's look."""
    seat = pools.seat_named(cx.roster, request.name, cx.rig)
    [pool] = await cx.store.find(Pool, "id = :id", id=seat.id)
    if request.looked and pool.stop_file in request.looked:
        pool.stopped = request.looked[pool.stop_file]
    return PoolReply(await status_of(cx, pool), pools.must_look(pool, request.looked))


@handler(PoolApi.list)
async def list_pools(cx: Context, request: ListPools) -> Page[api.Pool]:
    rig = None if request.all_rigs else cx.rig
    names = sorted(
        seat.id
        for seat in cx.roster.values()
        if seat.kind == "pool" and not seat.retired_to and rig in (None, seat.rig)
    )
    names = [name for name in names if name > (request.cursor or "")]
    listed, more = names[: request.limit], len(names) > request.limit
    found = await cx.store.find(Pool, "id IN (SELECT value FROM each(:ids))", ids=listed)
    items = [await status_of(cx, pool) for pool in sorted(found, key=lambda pool: pool.id)]
    return Page(items, more, listed[-1] if more else None)


@handler(PoolApi.look_ahead)
async def look_ahead(cx: Context, request: LookAhead) -> Ahead:
    seat = cx.roster.recognise(request.name, cx.rig)
    [(open, ready, claimed, stranded, due_at)] = await cx.store.rows(AHEAD, seat=seat.id)
    due_in = None if due_at is None else max(due_at - cx.store.now(), 0) / 1000
    return Ahead(open, ready, claimed, stranded, due_in)
