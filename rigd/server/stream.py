"""`GET /v1/stream`: the stream's observations as server-sent events."""

from typing import Any

import msgspec
from aiohttp import web

from rigctl.api.stream import WatchStream
from rigctl.errors import invalid
from rigd.domain.stream import TOPIC
from rigd.queries.watchers import Watcher
from rigd.server import feed
from rigd.server.checks import checked
from rigd.server.web import SERVICE, credentials_of

routes = web.RouteTableDef()


def _asked(request: web.Request) -> WatchStream:
    """The query string has the fields of `stream.watch`."""
    fields: dict[str, Any] = {k: v for k, v in request.query.items() if k != "after"}
    if "tag" in fields:
        fields["tag"] = request.query.getall("tag")
    if (after := feed.resume_point(request)) is not None:
        fields["cursor"] = str(after)
    try:
        return checked(msgspec.convert(fields, WatchStream, strict=False))
    except ValueError as error:
        raise invalid(str(error).replace("`$.", "`")) from None


@routes.get("/v1/stream")
async def observations(request: web.Request) -> web.StreamResponse:
    asked = _asked(request)
    cx = await request.app[SERVICE].context(credentials_of(request), asked.rig)
    watcher = await Watcher.start(cx, asked)
    return await feed.stream(
        *(request, cx, TOPIC, watcher.piece.cursor),
        fetch=lambda _: watcher.next(),
        frame=lambda _: watcher.piece.written(feed.frames),
    )
