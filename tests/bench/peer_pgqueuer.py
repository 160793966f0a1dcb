"""pgqueuer, the fastest PostgreSQL peer, set up for speed: asyncpg, uvloop and many connections."""

import asyncio
import time
from datetime import timedelta

import uvloop

from tests.bench.load import CALLERS

CONSUMER_BATCHES = (10, 50, 200)


def pgqueuer_rate(server, consumer_batch, cycles=3200, enqueue_batch=1, callers=CALLERS):
    """Jobs a second, from the first enqueue until the last is recorded as done.

    `server` is a `Postgres`. Each caller has a connection, and enqueues `enqueue_batch` at a time.
    """
    import asyncpg
    from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

    calls = cycles // callers // enqueue_batch
    total = calls * callers * enqueue_batch

    async def produce(queries):
        for n in range(calls):
            body = f"Task {n}: check the search page".encode()
            await queries.enqueue(*([each] * enqueue_batch for each in ("task", body, 0)))

    async def run(url):
        connections = [await asyncpg.connect(url) for _ in range(callers)]
        producers = [Queries(AsyncpgDriver(connection)) for connection in connections]
        await producers[0].install()
        async with asyncpg.create_pool(url, min_size=4, max_size=4) as pool:
            manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
            handled = 0

            @manager.entrypoint("task")
            async def task(job):
                nonlocal handled
                handled += 1
                if handled == total:
                    manager.shutdown.set()  # which stores the last results at once

            consumer = asyncio.create_task(manager.run(timedelta(seconds=1), consumer_batch))
            await asyncio.sleep(0.2)
            began = time.perf_counter()
            await asyncio.gather(*map(produce, producers))
            done = "SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'"
            await manager.shutdown.wait()
            while await connections[0].fetchval(done) < total:
                await asyncio.sleep(0.002)
            took = time.perf_counter() - began
            await consumer
        for connection in connections:
            await connection.close()
        return total / took

    with server.database() as url:
        return uvloop.run(run(url))
