"""Watching the stream: never a gap, never a repeat, and no cost for watchers that misbehave."""

import asyncio
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import pytest

from rigd.domain.stream import TOPIC
from tests.support.rig import refused, until
from tests.support.tokens import http, with_token

TORTURE = bool(os.environ.get("RIG_TORTURE"))


def emit_all(rig, bodies, **fields):
    async def run():
        async with rig.async_client("dev@shop") as client:
            await asyncio.gather(*(client.stream.emit(body=str(b), **fields) for b in bodies))

    asyncio.run(run())


def numbers(entries):
    return [int(entry.body) for entry in entries]


def events(response):
    """The id and body of each server-sent event."""
    id = None
    for line in response:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        id = value if name == "id" else id
        if name == "data":
            yield id, int(json.loads(value)["body"])


@contextmanager
def command(rig, *arguments):
    with rig.spawn(*arguments) as child:
        try:
            yield child
        finally:
            child.kill()


def test_a_watcher_replays_goes_live_and_resumes_from_its_cursor(rig):
    emit_all(rig, range(60))
    first = rig.qa.stream.watch()
    assert numbers(islice(first, 25)) == list(range(25))
    emit_all(rig, range(60, 70))
    with ThreadPoolExecutor() as pool:
        second = rig.qa.stream.watch(cursor=first.cursor)
        seen = pool.submit(numbers, islice(second, 55))
        until(lambda: rig.listeners(TOPIC))
        emit_all(rig, range(70, 80))
        assert seen.result(30) == list(range(25, 80))
    assert list(rig.qa.stream.watch(cursor=second.cursor, timeout=0)) == []


async def test_many_async_watchers_that_join_during_writes_all_see_everything_once(rig):
    async with rig.async_client("dev@shop") as client:

        async def watch():
            seen = []
            async for entry in client.stream.watch():
                seen.append(int(entry.body))
                if len(seen) == 300:
                    break
            return seen

        watchers = []
        for tens in range(30):
            watchers.append(asyncio.create_task(watch()))
            await asyncio.gather(*(client.stream.emit(body=str(tens * 10 + n)) for n in range(10)))
        assert await asyncio.gather(*watchers) == [list(range(300))] * 30


def test_server_sent_events_resume_from_the_last_event_id(rig):
    emit_all(rig, range(60))
    with closing(http(rig, "GET", "/v1/stream")) as response:
        first = list(islice(events(response), 40))
    with closing(http(rig, "GET", "/v1/stream", headers={"Last-Event-ID": first[-1][0]})) as again:
        emit_all(rig, range(60, 70))
        rest = list(islice(events(again), 30))
    assert [body for _, body in first + rest] == list(range(70))


def test_filters_hold_for_both_the_replay_and_what_is_live(rig):
    rig.human.seat.add(["ops@depot"])
    emit_all(rig, [1], hint_tags=["ui"])
    rig.qa.stream.archive(rig.dev.stream.emit(body="2", hint_tags=["ui"]).item.id)
    with (
        closing(http(rig, "GET", "/v1/stream?tag=ui&rig=shop")) as tagged,
        closing(http(rig, "GET", "/v1/stream?no_replay=true")) as fresh,
    ):
        emit_all(rig, [3])
        emit_all(rig, [4], hint_tags=["ui"], hint_destination="ops@depot")
        emit_all(rig, [5], hint_tags=["ui"])
        assert [body for _, body in islice(events(tagged), 2)] == [1, 5]
        assert [body for _, body in islice(events(fresh), 3)] == [3, 4, 5]
    everything = rig.qa.stream.watch(timeout=0, include_archived=True, all_rigs=True)
    assert numbers(everything) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("query", ["after=abc", "after=999999", "colour=red", "since=whenever"])
def test_a_bad_request_to_watch_is_refused_before_it_starts(rig, query):
    with closing(http(rig, "GET", f"/v1/stream?{query}")) as response:
        assert (response.status, json.load(response)["error"]["code"]) == (400, "invalid")


def test_a_watcher_from_now_misses_nothing_that_comes_while_it_is_cut_off(rig):
    emit_all(rig, [0])
    with ThreadPoolExecutor() as pool:
        watcher = rig.qa.stream.watch(no_replay=True)
        seen = pool.submit(numbers, islice(watcher, 2))
        until(lambda: watcher.cursor)
        rig.restart()
        emit_all(rig, [1, 2])
        assert seen.result(30) == [1, 2]


def test_the_watch_command_outlasts_a_kill_and_a_stop_of_the_daemon(live):
    def read(count):
        return [int(json.loads(watch.stdout.readline())["body"]) for _ in range(count)]

    emit_all(live, range(60))
    with command(live, "stream", "watch", "--json") as watch:
        assert read(60) == list(range(60))
        live.kill()
        emit_all(live, range(60, 70))
        assert read(10) == list(range(60, 70))
        live.stop()
        emit_all(live, [70])
        assert read(1) == [70]
        watch.send_signal(signal.SIGINT)
        assert watch.communicate()[0] == ""


def test_a_watcher_that_finds_no_daemon_at_all_says_so(rig):
    rig.stop()
    with refused("not_running"):
        list(rig.client("dev@shop", "late").stream.watch())


def test_revoking_a_token_ends_its_watcher(rig):
    client, issued = with_token(rig, scope="read")
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(list, client.stream.watch())
        until(lambda: rig.listeners(TOPIC))
        rig.human.token.revoke(issued.token.id)
        assert seen.exception(30).status == 401


def connect(rig):
    watcher = socket.socket(socket.AF_UNIX)
    watcher.connect(rig.home.socket())
    watcher.sendall(b"GET /v1/stream?no_replay=true HTTP/1.1\r\nHost: rigd\r\n\r\n")
    assert watcher.recv(12) == b"HTTP/1.1 200"
    return watcher


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it reads /proc")
def test_stalled_and_killed_watchers_leave_memory_descriptors_and_the_log_flat(fresh):
    def descriptors():
        return len(os.listdir(f"/proc/{fresh.pid}/fd"))

    def megabytes():
        pages = int(Path(f"/proc/{fresh.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    # Either way 50 MB go past the watcher that never reads.
    writes, rounds = (50_000 if TORTURE else 2_500), 50

    def one_round():
        watchers = [connect(fresh) for _ in range(500 // rounds)]
        emit_all(fresh, ["x" * (50_000_000 // writes)] * (writes // rounds))
        for watcher in watchers:
            watcher.close()

    fresh.human.seat.add(["dev@shop"])
    with closing(connect(fresh)):
        usual = descriptors()
        for _ in range(10):  # until the database's caches are full
            one_round()
        warm = megabytes()
        for _ in range(rounds - 10):
            one_round()
        until(lambda: descriptors() <= usual + 3)  # a reader opens the log when first used
        assert megabytes() - warm < 20
        emit_all(fresh, ["one more"])
        assert os.path.getsize(f"{fresh.home.database}-wal") < 30_000_000
    assert sum(1 for _ in fresh.dev.stream.watch(timeout=0)) == writes + 1
