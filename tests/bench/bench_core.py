"""The queue's main job, beside SqliteHuey and beside bare Python."""

import asyncio
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from statistics import median

from tests.bench import load
from tests.bench.measure import daemon, medians, percentile, process_ms, report, seconds
from tests.support.rig import BIN


def huey_rate(workers, cycles=1600):
    """16 threads enqueue, and workers take each task and store its result, all in one process."""
    from huey import SqliteHuey

    with tempfile.TemporaryDirectory(prefix="rigd-bench-") as folder:
        huey = SqliteHuey(filename=f"{folder}/huey.db", fsync=True)
        task = huey.task()(lambda body: True)

        def produce():
            for n in range(cycles // load.CALLERS):
                task(f"Task {n}: check the search page")

        def consume():
            for _ in range(cycles // workers):
                while (taken := huey.dequeue()) is None:
                    time.sleep(0.001)
                huey.execute(taken)

        def run():
            jobs = [produce] * load.CALLERS + [consume] * workers
            threads = [threading.Thread(target=job) for job in jobs]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

        took = seconds(run)
        assert huey.result_count() == cycles
        huey.storage.close()
        return cycles / took


def bench_life_cycles():
    """durable life cycles a second, 16 callers"""
    with daemon() as rig:
        peers = {f"SqliteHuey, fsync on, workers: {n}": partial(huey_rate, n) for n in (1, 4, 16)}
        ours = {
            "one AsyncClient": partial(load.through_one_client, rig),
            "16 HTTP connections": partial(load.through_connections, rig),
        }
        rates = medians(peers | ours)
    for name in peers:
        report(name, rates[name], "/s")
    best = max(rates[name] for name in peers)
    for name, target in zip(ours, (2, 1.5), strict=True):
        report(name, rates[name] / best, at_least=target, note=f"{rates[name]:,.0f}/s")


def bench_commands():
    """a whole rigctl process, against python -c 'import click'"""
    with daemon() as rig:
        env = rig.environment(RIG_SEAT="dev@shop")
        for n in range(100):
            rig.create(body=f"Task {n}")
        commands = {
            "import click": [sys.executable, "-c", "import click"],
            "create": [BIN / "rigctl", "queue", "create", "--destination", "dev", "--body", "Task"],
            "claim": [BIN / "rigctl", "queue", "claim", "--next"],
            "list": [BIN / "rigctl", "queue", "list"],
        }
        times = medians({name: partial(process_ms, c, env) for name, c in commands.items()}, 41)
    floor = times.pop("import click")
    report("import click", floor, "ms")
    for name, ms in times.items():
        report(f"rigctl queue {name}", ms / floor, at_most=1.4, note=f"{ms:.0f} ms")


def bench_wake():
    """from sending a create to a waiting seat's reply, against one create's round trip"""

    async def run(rig):
        trips, wakes = [], []
        async with rig.async_client("lead@shop") as lead, rig.async_client("dev@shop") as dev:

            async def wait():
                notices = (await dev.notice.wait()).items
                return time.perf_counter(), notices

            for n in range(1000):
                await asyncio.sleep(0.003)
                began = time.perf_counter()
                await lead.queue.create(destination="qa@shop", body=f"Nobody waits for {n}")
                trips.append(time.perf_counter() - began)

                waiter = asyncio.create_task(wait())
                await asyncio.sleep(0.003)
                began = time.perf_counter()
                await lead.queue.create(destination="dev@shop", body=f"Task {n}")
                woke, notices = await waiter
                wakes.append(woke - began)
                await dev.notice.confirm([notice.id for notice in notices])
        return trips, wakes

    with daemon() as rig:
        trips, wakes = asyncio.run(run(rig))
    trip, trip_p99, wake_p99 = median(trips), percentile(trips, 0.99), percentile(wakes, 0.99)
    report("create, median", trip * 1000, "ms", note=f"p99 {trip_p99 * 1000:.2f} ms")
    report("wake, median", median(wakes) * 1000, "ms", note=f"p99 {wake_p99 * 1000:.2f} ms")
    report("wake p99 / create median", wake_p99 / trip, at_most=3)


def bench_idle():
    """an idle daemon with an open row (Linux only)"""

    def status(path, field):
        return int(path.read_text().partition(f"\n{field}:")[2].split()[0])

    def wakeups(folder):
        return sum(status(p, "voluntary_ctxt_switches") for p in folder.glob("task/*/status"))

    if sys.platform != "linux":
        return
    with daemon() as rig:
        rig.claimed()
        folder = Path(f"/proc/{rig.pid}")
        time.sleep(1)
        before = wakeups(folder)
        time.sleep(5)
        report("resident memory", status(folder / "status", "VmRSS") / 1024, "MiB", at_most=60)
        report("wake-ups in 5 s", wakeups(folder) - before, "", at_most=5)
