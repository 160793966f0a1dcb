"""Whether watchers and users' SQL slow the writers down."""

import asyncio
import re
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from multiprocessing import get_context
from statistics import median
from zlib import crc32

import uvloop

from rigctl import AsyncClient, RigError
from tests.bench.load import CALLERS, through_one_client
from tests.bench.measure import daemon, medians, report, seconds
from tests.support.postgres import Postgres, binaries, settings_for
from tests.support.views import allow_custom_views

WATCHERS = 100
EMITS = 16_000
LAST = "The last observation"
ENDLESS = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n, seats"
)


def on_each_engine(measure):
    with daemon() as rig:
        measure("SQLite", rig)
    if binaries():
        with (
            closing(Postgres(durable=True)) as server,
            server.database() as url,
            daemon(settings_for(url)) as rig,
        ):
            allow_custom_views(rig, server)
            measure("PostgreSQL", rig)


def emit_rate(rig):
    """Observations a second from concurrent callers, and the seq of each."""

    async def run():
        async with rig.async_client("dev@shop") as client:

            async def caller(n):
                for i in range(EMITS // CALLERS):
                    reply = await client.stream.emit(body=f"Observation {n}.{i}: search is slow")
                    seqs.append(reply.item.seq)

            seqs, began = [], time.perf_counter()
            await asyncio.gather(*map(caller, range(CALLERS)))
            rate = EMITS / (time.perf_counter() - began)
            return rate, [*sorted(seqs), (await client.stream.emit(body=LAST)).item.seq]

    return uvloop.run(run())


async def over_sse(home, socket, ready):
    """A bare client, so that it is the daemon we measure. Its bytes are parsed afterwards."""
    reader, writer = await asyncio.open_unix_connection(socket, limit=1 << 22)
    writer.write(b"GET /v1/stream?no_replay=true HTTP/1.0\r\n\r\n")
    await reader.readuntil(b"\n\n")
    ready()
    with tempfile.TemporaryFile() as kept, closing(writer):
        end = b""
        while LAST.encode() not in end:
            piece = await reader.read(1 << 22)
            assert piece, "the stream ended"
            kept.write(piece)
            end = (end + piece[-200:])[-200:]
        kept.seek(0)
        return [int(seq) for seq in re.findall(rb"\nid: (\d+)", b"\n" + kept.read())]


async def in_python(home, socket, ready):
    async with AsyncClient("qa@shop", home=home) as client:
        cursor, seqs = (await client.stream.watch_(no_replay=True)).cursor, []
        ready()
        async for entry in client.stream.watch(cursor=cursor):
            seqs.append(entry.seq)
            if entry.body == LAST:
                break
        return seqs


def crowd(watch, home, socket, pipe):
    """The watchers' process. It says as each is ready, then sends a checksum of what each saw."""

    async def run():
        ready = lambda: pipe.send(None)  # noqa: E731
        return await asyncio.gather(*(watch(home, socket, ready) for _ in range(WATCHERS)))

    pipe.send([crc32(repr(seqs).encode()) for seqs in uvloop.run(run())])


def watched_rate(rig, watch):
    spawning = get_context("spawn")
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=crowd, args=(watch, rig.home.path, rig.home.socket(), theirs))
    process.start()
    theirs.close()
    for _ in range(WATCHERS):
        ours.recv()
    rate, seqs = emit_rate(rig)
    assert ours.recv() == [crc32(repr(seqs).encode())] * WATCHERS, "a gap or a repeat"
    process.join()
    return rate


def bench_watchers():
    """Observations a second from 16 callers, while 100 watchers each get every one."""

    def measure(engine, rig):
        ways = {
            "none": lambda: emit_rate(rig)[0],
            "server-sent events": lambda: watched_rate(rig, over_sse),
            "AsyncClient": lambda: watched_rate(rig, in_python),
        }
        rates = medians(ways, rounds=3)
        report(f"{engine}, no watchers", alone := rates.pop("none"), "/s")
        for way, rate in rates.items():
            report(f"{engine}, 100 by {way}", rate / alone, at_least=0.5, note="nothing lost")

    on_each_engine(measure)


@contextmanager
def endless_view(rig):
    """Two callers ask for it again and again, so that one run always follows another."""
    over = threading.Event()

    def ask():
        while not over.is_set():
            with suppress(RigError):
                rig.qa.view.show("endless")

    threads = [threading.Thread(target=ask) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        time.sleep(0.2)
        yield
    finally:
        over.set()
        for thread in threads:
            thread.join()


def bench_endless_view():
    """Life cycles a second from 16 callers, while a view that never ends is being run."""

    def measure(engine, rig):
        def hindered():
            with endless_view(rig):
                return through_one_client(rig)

        rig.qa.view.register(name="endless", definition=ENDLESS)
        rates = medians({"alone": lambda: through_one_client(rig), "hindered": hindered}, rounds=3)
        report(f"{engine}, alone", rates["alone"], "/s")
        report(f"{engine}, with the view", rates["hindered"] / rates["alone"], at_least=0.5)

    on_each_engine(measure)


def bench_custom_view():
    """What the sandbox adds: a built-in view, and the same SQL as a custom one."""

    def measure(engine, rig):
        rig.dev.view.register(name="copy", definition=rig.dev.view.definition("held").definition)
        for kind, name in (("built in", "held"), ("custom", "copy")):
            times = [seconds(lambda name=name: rig.view(name)) for _ in range(30)]
            report(f"{engine}, {kind}", 1000 * median(times), "ms")

    on_each_engine(measure)
