"""`GET /v1/events`: the event log as server-sent events."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web
from msgspec import json

from rigctl import __version__
from rigctl.api.batch import FeedEvent
from rigctl.errors import RigError, invalid
from rigd.model.times import moment
from rigd.queries.context import Context
from rigd.server.web import SERVICE, credentials_of
from rigd.store.hub import EVENTS

routes = web.RouteTableDef()

CHUNK = 500
KEEPALIVE = 15
SSE_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "Rig-Version": __version__,
}
# Given the last id sent, the next entries as ids and their JSON.
Fetch = Callable[[int], Awaitable[list[tuple[int, bytes]]]]


def resume_point(request: web.Request) -> int | None:
    given = request.headers.get("Last-Event-ID") or request.query.get("after")
    if given is None:
        return None
    if not (given.isascii() and given.isdigit() and len(given) < 19):
        raise invalid(f"{given[:40]!a} is not an event's id")
    return int(given)


def frames(entries: list[tuple[int, bytes]]) -> bytes:
    return b"".join(b"id: %d\ndata: %s\n\n" % entry for entry in entries)


async def stream(
    request: web.Request,
    cx: Context,
    topic: str,
    after: int,
    fetch: Fetch,
    frame: Callable[[list[tuple[int, bytes]]], bytes] = frames,
) -> web.StreamResponse:
    """Send what `fetch` gives, then more as `topic` rings.

    Each watcher reads from the store at its own pace, so one that never reads holds up nothing.
    """
    response = web.StreamResponse(headers=SSE_HEADERS)
    await response.prepare(request)
    # Once it has begun there is no way to report an error. The client resumes by its last id.
    with suppress(RigError, ConnectionError), cx.store.hub.listen(topic) as bell:
        await response.write(b"retry: 1000\nid: %d\n\n" % after)
        while True:
            while entries := await fetch(after):
                await cx.recheck()
                after = entries[-1][0]
                await response.write(frame(entries))
            if not await bell.wait(KEEPALIVE):
                await response.write(b": alive\n\n")
    return response


async def follow_log(request: web.Request, cx: Context) -> web.StreamResponse:
    async def fetch(after: int) -> list[tuple[int, bytes]]:
        rows = await cx.store.rows(
            "SELECT seq, at, noun, subject, kind, nullif(from_state, ''), nullif(state, ''), actor "
            f"FROM event WHERE seq > :after ORDER BY seq LIMIT {CHUNK}",
            after=after,
        )
        return [(seq, json.encode(FeedEvent(seq, moment(at), *rest))) for seq, at, *rest in rows]

    after = resume_point(request)
    if after is None:
        after = (await cx.store.head()).seq
    return await stream(request, cx, EVENTS, after, fetch)


@routes.get("/v1/events")
async def events(request: web.Request) -> web.StreamResponse:
    return await follow_log(request, await request.app[SERVICE].context(credentials_of(request)))
