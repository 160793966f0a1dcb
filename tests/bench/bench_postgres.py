"""The queue on PostgreSQL, beside pgqueuer on the same server, and across a slower network."""

import asyncio
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import partial

import uvloop

from tests.bench import load
from tests.bench.measure import daemon, medians, report
from tests.bench.peer_pgqueuer import CONSUMER_BATCHES, pgqueuer_rate
from tests.support.postgres import Postgres, settings_for


@contextmanager
def at_a_distance(url, latency):
    """The URL of the same database, with this many seconds added to each round trip."""
    command = [sys.executable, "-m", "tests.support.proxy", url, str(latency)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as proxy:
        yield proxy.stdout.readline().strip()


def with_a_batched_consumer(rig, cycles=3200, batch=100):
    """pgqueuer's shape: 16 callers create rows singly, and one consumer takes them in batches."""

    async def run():
        async with rig.async_client("dev@shop") as client, rig.async_client("dev@shop") as worker:

            async def produce(n):
                for i in range(cycles // load.CALLERS):
                    body = f"Task {n}.{i} of {began}: check the search page"
                    await client.queue.create(destination="dev@shop", body=body)

            async def consume():
                left = cycles
                while left:
                    taken = (await worker.queue.claim(next=True, count=batch, wait=10)).items
                    await asyncio.gather(*(worker.queue.complete(item.id) for item in taken))
                    left -= len(taken)

            began = time.perf_counter()
            await asyncio.gather(consume(), *map(produce, range(load.CALLERS)))
            return cycles / (time.perf_counter() - began)

    return uvloop.run(run())


def bench_life_cycles():
    """durable life cycles a second on one PostgreSQL server, 16 callers"""
    with (
        closing(Postgres(durable=True)) as server,
        server.database() as url,
        daemon(settings_for(url)) as rig,
    ):
        peers = {
            f"pgqueuer, single enqueues, consumer batch: {n}": partial(pgqueuer_rate, server, n)
            for n in CONSUMER_BATCHES
        }
        ours = {
            "one AsyncClient": partial(load.through_one_client, rig),
            "one AsyncClient, claim --next": partial(load.through_one_client, rig, by_id=False),
            "one AsyncClient, short names": partial(load.through_one_client, rig, short=True),
            "16 HTTP connections": partial(load.through_connections, rig),
            "single creates, one batched consumer": partial(with_a_batched_consumer, rig),
        }
        rates = medians(peers | ours, 7)
    for name in peers:
        report(name, rates[name], "/s")
    best = max(rates[name] for name in peers)
    for name in ours:
        target = 2 if name == "one AsyncClient" else None
        report(name, rates[name] / best, at_least=target, note=f"{rates[name]:,.0f}/s")


def bench_latency():
    """life cycles a second with latency added between the daemon and PostgreSQL"""
    with closing(Postgres(durable=True)) as server:
        for ms in (1, 10):
            with (
                server.database() as url,
                at_a_distance(url, ms / 1000) as distant,
                daemon(settings_for(distant)) as rig,
            ):
                for callers in (1, 16, 256):
                    rate = load.through_one_client(rig, min(callers * 30, 2560), callers)
                    report(f"{ms} ms, callers: {callers}", rate, "/s")
