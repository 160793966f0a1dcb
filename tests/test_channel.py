"""The channel: the open request on which an AsyncClient sends its batches."""

import asyncio
import json
import socket
from contextlib import contextmanager

import pytest

from rigctl import AsyncClient
from rigctl.api import limits
from rigctl.transport import PlainHttp
from rigd.server import channel
from tests.support.rig import refused, until
from tests.support.tokens import with_token

BATCH = json.dumps(
    {"operations": [{"op": "queue.create", "body": {"destination": "qa", "body": "Go"}}]}
).encode()


@contextmanager
def opened(rig):
    """A channel's socket, and a function that reads the next answer from it."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(rig.home.socket())
        connection.sendall(PlainHttp("", {"Rig-Seat": "lead@shop"}).opening("channel"))
        with connection.makefile("rb") as file:
            while file.readline().strip():
                pass

            def answer():
                if size := file.readline():
                    text = file.read(int(size, 16) + 2)
                    return int(text[:3]), json.loads(text[3:])
                return None

            yield connection, answer


def chunk(body):
    return b"%x\r\n%b\r\n" % (len(body), body)


def create(client, body="Go"):
    return client.queue.create(destination="qa@shop", body=body)


@pytest.fixture
def channels(monkeypatch):
    """The state of each channel so far. One that was cancelled stays `open`."""
    states, serve = [], channel._serve

    async def watched(*given):
        place = len(states)
        states.append("open")
        await serve(*given)
        states[place] = "ended"

    monkeypatch.setattr(channel, "_serve", watched)
    return states


def test_batches_share_a_channel_unless_they_are_large_and_each_is_counted(rig, channels):
    async def run():
        async with rig.async_client("lead@shop") as lead:
            for size in (1, limits.CHANNEL - 200, limits.CHANNEL, 1):
                assert rig.item((await create(lead, "x" * size)).item.id).body == "x" * size

    asyncio.run(run())
    assert len(channels) == 1
    assert until(lambda: sum(rig.service.traffic.counts["/v1/batch"]) == 4)
    assert "/v1/channel" not in rig.service.traffic.counts


def test_chunks_may_arrive_in_pieces_or_together(rig):
    with opened(rig) as (connection, answer):
        for byte in chunk(BATCH):
            connection.sendall(bytes([byte]))
        connection.sendall(chunk(BATCH) * 2 + chunk(b""))
        assert [answer()[1]["results"][0]["status"] for _ in range(3)] == [200] * 3
        assert answer() is None
    assert len(rig.qa.queue.list().items) == 3


def test_half_a_chunk_does_nothing(rig):
    with opened(rig) as (connection, _):
        connection.sendall(b"%x\r\n%b" % (len(BATCH) + 1, BATCH))
    rig.restart()
    assert rig.qa.queue.list().items == []


@pytest.mark.parametrize(
    ("sent", "code"),
    [(chunk(b"[1"), "invalid"), (b"fffffff\r\n" + b" " * (limits.CHANNEL + 1), "too_large")],
    ids=["malformed", "endless"],
)
def test_a_refusal_ends_the_channel(rig, sent, code):
    with opened(rig) as (connection, answer):
        connection.sendall(sent)
        assert answer()[1]["error"]["code"] == code
        assert answer() is None


def test_a_stop_ends_an_idle_channel_and_its_client_knows(rig, channels):
    async def run():
        async with rig.async_client("lead@shop") as lead:
            await create(lead)
            await asyncio.to_thread(rig.restart)
            await create(lead)
            await asyncio.to_thread(rig.stop)
            with refused("not_running"):
                await create(lead)

    asyncio.run(run())
    assert channels == ["ended", "ended"]
    rig.start()
    assert len(rig.qa.queue.list().items) == 2


def test_a_token_is_checked_at_the_opening_and_for_each_batch(rig):
    _, issued = with_token(rig)

    async def run():
        async with AsyncClient(home=rig.home.path, token=issued.secret[:13] + "0" * 64) as stranger:
            with refused("bad_token"):
                await create(stranger)
        async with AsyncClient(home=rig.home.path, token=issued.secret) as dev:
            await create(dev)
            rig.human.token.revoke(issued.token.id)
            for _ in range(2):
                with refused("token_revoked"):
                    await create(dev)

    asyncio.run(run())
    assert len(rig.qa.queue.list().items) == 1
