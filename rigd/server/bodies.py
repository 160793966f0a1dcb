"""Back-pressure: a large request is not read until there is room for it in memory."""

import asyncio
import io
from collections.abc import Awaitable, Callable

from aiohttp import web

from rigctl.api import limits
from rigctl.errors import invalid, too_large
from rigd.queries.context import Service
from rigd.server.checks import check_density
from rigd.server.web import SERVICE

SMALL = 64 << 10  # aiohttp buffers this much for any connection
ROOM = 32 << 20  # a request takes several times its size while it is served
ARRIVES_WITHIN = 120


class Room:
    def __init__(self, service: Service) -> None:
        self.taken = 0
        self.line = asyncio.Lock()  # first come, first served
        self.freed = asyncio.Event()

    async def take(self, size: int) -> None:
        async with self.line:
            while self.taken and self.taken + size > ROOM:
                self.freed.clear()
                await self.freed.wait()
            self.taken += size

    def give_back(self, size: int) -> None:
        self.taken -= size
        self.freed.set()


async def with_body(
    request: web.Request, serve: Callable[[web.Request, bytes], Awaitable[web.Response]]
) -> web.Response:
    size = request.content_length
    if size is None:  # it comes in chunks, or there is none
        size = 0 if request.content.is_eof() else limits.BODY
    if size <= SMALL:
        return await serve(request, await request.read())
    if size > limits.REQUEST:
        raise too_large("the request", limits.REQUEST)
    room = request.app[SERVICE].part(Room)
    await room.take(size)
    try:
        return await serve(request, await _read_large(request))
    finally:
        room.give_back(size)


async def _read_large(request: web.Request) -> bytes:
    """Not by `request.read`, whose copy would last as long as an idle connection does."""
    body = io.BytesIO()
    try:
        async with asyncio.timeout(ARRIVES_WITHIN):  # or a stalled sender would keep its room
            async for chunk in request.content.iter_any():
                body.write(chunk)
                if body.tell() > limits.REQUEST:
                    raise too_large("the request", limits.REQUEST)
    except TimeoutError:
        raise invalid(f"the request did not arrive within {ARRIVES_WITHIN} s") from None
    check_density(body.getvalue())
    return body.getvalue()
