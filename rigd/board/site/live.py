"""Telling open pages that something has changed. They then fetch themselves again."""

import asyncio
from contextlib import suppress

from aiohttp import web

from rigctl.errors import RigError
from rigd.board.site.visit import Routes, Visit
from rigd.server.feed import KEEPALIVE, SSE_HEADERS
from rigd.store.hub import EVENTS

routes = Routes()

PAUSE = 0.25  # so that a burst of writes is one message


@routes.visited("/live")
async def live(visit: Visit) -> web.StreamResponse:
    """The first message makes up for whatever was missed. Those on a quiet rig refresh the ages."""
    response = web.StreamResponse(headers=SSE_HEADERS)
    await response.prepare(visit.request)
    with suppress(RigError, ConnectionError), visit.cx.store.hub.listen(EVENTS) as bell:
        while True:
            await response.write(b"retry: 1000\ndata: changed\n\n")
            await asyncio.sleep(PAUSE)
            await bell.wait(KEEPALIVE)
            await Visit.of(visit.request)  # a session that has ended hears no more
    return response
