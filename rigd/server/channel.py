"""`POST /v1/channel`: one request that carries batch after batch, for `AsyncClient`.

Each chunk of its body is a batch. A chunk answers it: three digits of status, then the body that
`/v1/batch` would give. A refusal ends the channel. A request for each would cost a fifth more.
"""

from contextlib import suppress
from time import perf_counter

from aiohttp import StreamReader, web

from rigctl.api import limits
from rigctl.errors import RigError, too_large
from rigd.model.caller import Credentials
from rigd.server.calls import run_batch
from rigd.server.web import HEADERS, SERVICE, credentials_of, error_body

routes = web.RouteTableDef()
OPEN = web.AppKey("channels", set[StreamReader])


@routes.post("/v1/channel")
async def channel(request: web.Request) -> web.StreamResponse:
    credentials = credentials_of(request)
    response = web.StreamResponse(headers=HEADERS)
    await response.prepare(request)
    request.app[OPEN].add(request.content)
    try:
        with suppress(ConnectionError):
            await _serve(request, credentials, response)
    finally:
        request.app[OPEN].remove(request.content)
    if request.transport:  # with no last chunk, which an idle client would take for life
        request.transport.close()
    return response


async def _serve(request: web.Request, credentials: Credentials, out: web.StreamResponse) -> None:
    service = request.app[SERVICE]
    try:
        while not service.store.hub.closed and (batch := await _next_chunk(request.content)):
            began = perf_counter()
            if credentials.token:
                await service.bearers.admit(credentials.token)
            await out.write(b"200" + await run_batch(request, batch, credentials))
            service.traffic.served("/v1/batch", perf_counter() - began)
    except RigError as refusal:
        await out.write(b"%d%b" % (refusal.status, error_body(refusal, request)))


async def _next_chunk(chunks: StreamReader) -> bytes | None:
    parts, size, whole = [], 0, False
    while not whole:
        if chunks.at_eof():
            return None
        part, whole = await chunks.readchunk()
        parts.append(part)
        if (size := size + len(part)) > limits.CHANNEL:
            raise too_large("a batch on a channel", limits.CHANNEL)
    return b"".join(parts)


async def end_channels(app: web.Application) -> None:
    """Each ends once it has answered its batch, so that none delays a stop."""
    for chunks in app[OPEN]:
        chunks.feed_eof()
