"""Pools at scale: imports, claims from a long line, batches beside pgqueuer, and the runner."""

import asyncio
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

import uvloop

from rigctl.api.fanout import Child
from tests.bench.load import CALLERS
from tests.bench.measure import daemon, medians, report, seconds
from tests.bench.peer_pgqueuer import pgqueuer_rate
from tests.support.postgres import Postgres, settings_for

POOL = "todo@shop"
BATCH = 100


def tasks(rows, prefix=""):
    return [f"Task {prefix}{n}: check the search page" for n in range(rows)]


def bench_import():
    """pool.init into a new store"""

    def importing(rows):
        with daemon() as rig:
            items = tasks(rows)
            took = seconds(lambda: rig.lead.pool.init(POOL, items=items))
            assert rig.lead.pool.status(POOL).pool.pending == rows
            return took

    times = medians({rows: partial(importing, rows) for rows in (10_000, 100_000)})
    report("10,000 rows", times[10_000], "s")
    ratio = times[100_000] / times[10_000]
    report("100,000 rows, against that", ratio, at_most=12, note=f"{times[100_000]:.2f} s")


def _line_of(rig, rows):
    """Half of the rows cannot be claimed, and those are the older and more pressing ones."""
    rig.lead.pool.init(POOL)
    later = datetime.now(UTC) + timedelta(days=30)
    for scope, held in (("gated", {"after": [rig.create()]}), ("later", {"not_before": later})):
        for start in range(0, rows // 4, 5000):
            refs = range(start, min(start + 5000, rows // 4))
            items = [Child(ref=str(n), body="Task", priority="urgent", **held) for n in refs]
            rig.lead.queue.fanout(items=items, destination=POOL, scope=scope, max_items=5000)
    pool = rig.lead.pool.add(POOL, items=tasks(rows // 2)).pool
    assert (pool.pending, pool.ready) == (rows, rows // 2)


def bench_claim_next():
    """claim --next from a pool in which half of the pending rows are gated or not yet due"""

    def claim_ms(rig):
        began = time.perf_counter()
        id = rig.dev.queue.claim(from_=POOL).item.id
        took = time.perf_counter() - began
        rig.dev.queue.unclaim(id)
        return took * 1000

    with daemon() as short, daemon() as long:
        _line_of(short, 100)
        _line_of(long, 100_000)
        times = medians({rig: partial(claim_ms, rig) for rig in (short, long)}, 501)
    report("100 pending", times[short], "ms")
    ratio = times[long] / times[short]
    report("100,000 pending, against that", ratio, at_most=1.5, note=f"{times[long]:.2f} ms")


def batched_rate(rig, names=count(), cycles=16_000):  # noqa: B008
    """Each caller adds 100 rows, claims 100 and completes them, which travels as one batch."""
    pool = f"bulk-{next(names)}@shop"
    rig.lead.pool.init(pool)

    async def repeat(client, caller):
        for turn in range(cycles // CALLERS // BATCH):
            await client.pool.add(pool, items=tasks(BATCH, f"{caller}.{turn}."))
            claimed = await client.queue.claim(from_=pool, count=BATCH)
            await asyncio.gather(*(client.queue.complete(row.id) for row in claimed.items))

    async def run():
        async with rig.async_client("dev@shop") as client:
            await asyncio.gather(*(repeat(client, caller) for caller in range(CALLERS)))

    took = seconds(lambda: uvloop.run(run()))
    assert rig.lead.pool.status(pool).pool.done == cycles
    return cycles / took


def bench_batches():
    """durable life cycles a second in batches of 100, 16 callers"""
    with (
        closing(Postgres(durable=True)) as server,
        server.database() as url,
        daemon() as on_sqlite,
        daemon(settings_for(url)) as on_postgres,
    ):
        peer = "pgqueuer, bulk enqueue and dequeue"
        ours = {"SQLite": on_sqlite, "PostgreSQL": on_postgres}
        measures = {name: partial(batched_rate, rig) for name, rig in ours.items()}
        rates = medians(measures | {peer: partial(pgqueuer_rate, server, BATCH, 16_000, BATCH)}, 3)
    report(peer, rates[peer], "/s")
    for name in ours:
        report(f"on {name}", rates[name] / rates[peer], at_least=1, note=f"{rates[name]:,.0f}/s")


def bench_runner():
    """rigctl work -j 4 -- true"""
    with daemon() as rig:
        rig.lead.pool.init(POOL, items=tasks(1000))
        took = seconds(lambda: rig.cli("work", POOL, "-j", 4, "-q", "--", "true"))
    report("rows", 1000 / took, "/s")
