"""Limits under a memory cap, overload, and a crowd of waiting seats."""

import asyncio
import json
import resource
import socket
from pathlib import Path

import pytest

from rigctl import RigError
from rigctl.api import limits
from rigd.domain import notices
from rigd.store import writer
from tests.support.rig import refused, until

needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")


def cap_memory(rig, more):
    """Let the daemon's heap and stacks grow by only this many MiB."""
    used = int(Path(f"/proc/{rig.pid}/status").read_text().partition("VmData:")[2].split()[0])
    cap = (used << 10) + (more << 20)
    resource.prlimit(rig.pid, resource.RLIMIT_DATA, (cap, cap))


def raw(rig, path, length):
    """A connection on which a request's head has been sent."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(rig.home.socket())
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nHost: rigd\r\nRig-Seat: lead@shop\r\n"
        f"Connection: close\r\nContent-Length: {length}\r\n\r\n".encode()
    )
    return connection


def status_of(rig, path, body):
    with raw(rig, path, len(body)) as connection:
        connection.sendall(body)
        return int(connection.recv(100).split()[1])


@needs_prlimit
def test_each_limit_can_be_reached_and_is_refused_beyond_under_a_memory_cap(live):
    pid = live.pid
    cap_memory(live, 600)
    id = live.claimed(body="b" * limits.BODY, tags=[f"t{n}" for n in range(limits.TAGS)])
    needed = [live.create("qa") for _ in range(limits.DEPENDENCIES)]
    dev = live.dev.queue
    for size, call in (
        (limits.NOTE, lambda n: dev.update(id, note="n" * n)),
        (limits.BODY - 2, lambda n: dev.complete(id, result="r" * n)),
        (limits.DEPENDENCIES, lambda n: live.create(after=(needed + needed)[:n])),
    ):
        with refused("too_large"):
            call(size + 1)
        call(size)

    def batch(count, size):
        call = {"op": "queue.create", "body": {"destination": "qa", "body": "x" * size}}
        return json.dumps({"operations": [call] * count}).encode()

    assert status_of(live, "/v1/batch", batch(limits.BATCH, limits.REQUEST // 1000 - 100)) == 200
    assert status_of(live, "/v1/batch", batch(limits.BATCH + 1, 1)) == 413
    with raw(live, "/v1/batch", limits.REQUEST + 1) as connection:  # before a byte of it is read
        assert b" 413 " in connection.recv(100)
    # Each of these would take many times its size as objects.
    crumbs = b"[]," * (limits.REQUEST // 3 - 100) + b"[]"
    row = b'{"destination":"qa","body":"Go","%s":[%s]}'
    assert status_of(live, "/v1/queue.create", row % (b"data", crumbs)) == 413
    assert (
        status_of(live, "/v1/queue.create", row % (b"tags", b'"ab",' * (12 << 20) + b'""')) == 413
    )
    calls = b'{"op":""},' * (6 << 20) + b'{"op":""}'
    assert status_of(live, "/v1/batch", b'{"operations":[%s]}' % calls) == 413
    assert live.human.audit.verify().ok
    assert live.pid == pid


@needs_prlimit
@pytest.mark.parametrize("engine", [""], ids=["sqlite"])
async def test_a_flood_of_large_requests_waits_its_turn_in_bounded_memory(live):
    pid = live.pid
    cap_memory(live, 380)
    async with live.async_client("lead@shop") as lead:
        flood = (lead.queue.create(destination="dev", body="x" * limits.BODY) for _ in range(400))
        replies = await asyncio.gather(*flood, return_exceptions=True)
    refusals = {reply.code for reply in replies if isinstance(reply, RigError)}
    assert refusals <= {"overloaded"}
    stored = live.human.queue.list(limit=1000).items
    assert len(stored) == sum(not isinstance(reply, Exception) for reply in replies) > 0
    assert live.pid == pid


def test_a_full_queue_of_writes_refuses_more_and_stores_what_it_took(rig, monkeypatch):
    monkeypatch.setattr(writer, "QUEUED_JOBS", 10)
    store = rig.service.store

    async def flood():
        async with store.writer.turn:  # as if the disk had stalled
            writes = [asyncio.create_task(store.writer.write(lambda tx: 1)) for _ in range(50)]
            await asyncio.sleep(0)
        return await asyncio.gather(*writes, return_exceptions=True)

    outcomes = rig.on_loop(flood())
    assert outcomes[:11] == [1] * 11
    assert {refusal.code for refusal in outcomes[11:]} == {"overloaded"}
    assert rig.item(rig.create()).state == "pending"


async def test_a_thousand_seats_wait_at_once_and_each_gets_its_own_row(rig):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000), most))
    seats = [f"agent{n}@shop" for n in range(1000)]
    rig.human.seat.add(seats)

    async def wait(seat):
        async with rig.async_client(seat) as client:
            return [notice.item_id for notice in (await client.notice.wait()).items]

    waits = asyncio.gather(*map(wait, seats))
    await asyncio.to_thread(until, lambda: all(rig.listeners(notices.topic(s)) for s in seats), 120)
    async with rig.async_client("lead@shop") as lead:
        made = await asyncio.gather(*(lead.queue.create(destination=s, body="Go") for s in seats))
    assert await waits == [[reply.item.id] for reply in made]
