"""Durable life cycles: create, claim and complete, as three calls that each await their reply."""

import asyncio
import time

import uvloop
from msgspec import json

from rigctl.wire import automatic_key

CALLERS = 16


async def _rate(callers, cycles):
    async def repeat(n, cycle):
        for i in range(cycles // len(callers)):
            await cycle(f"Task {n}.{i} of {began}: check the search page")

    began = time.perf_counter()
    await asyncio.gather(*(repeat(n, cycle) for n, cycle in enumerate(callers)))
    return cycles // len(callers) * len(callers) / (time.perf_counter() - began)


def through_one_client(rig, cycles=4000, callers=CALLERS, *, by_id=True, short=False):
    """Life cycles a second, from concurrent callers that share an AsyncClient.

    Each claims the row that it made, or else whichever is next. With `short`, the seat's name is
    bare and ids are short, as people type them.
    """
    seat, start = ("dev", -8) if short else ("dev@shop", 0)

    async def run():
        async with rig.async_client("dev@shop") as client:

            async def cycle(body):
                id = (await client.queue.create(destination=seat, body=body)).item.id[start:]
                id = (await client.queue.claim(id if by_id else None, next=not by_id)).item.id
                assert (await client.queue.complete(id[start:])).item.state == "done"

            await cycle("Warm up")
            return await _rate([cycle] * callers, cycles)

    return uvloop.run(run())


def through_connections(rig, cycles=4000, callers=CALLERS):
    """The same over a connection each. The client is bare, so that it is the daemon we measure."""

    async def connect():
        reader, writer = await asyncio.open_unix_connection(rig.home.socket())

        async def post(verb, **fields):
            body = json.encode(fields)
            writer.write(
                f"POST /v1/queue.{verb} HTTP/1.1\r\nHost: rigd\r\nRig-Seat: dev@shop\r\n"
                f"Idempotency-Key: {automatic_key()}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n".encode()
                + body
            )
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0])
            return json.decode(await reader.readexactly(length))["item"]

        async def cycle(body):
            id = (await post("create", destination="dev@shop", body=body))["id"]
            await post("claim", id=id)
            assert (await post("complete", id=id))["state"] == "done"

        return cycle, writer

    async def run():
        connections = [await connect() for _ in range(callers)]
        try:
            return await _rate([cycle for cycle, _ in connections], cycles)
        finally:
            for _, writer in connections:
                writer.close()

    return uvloop.run(run())
