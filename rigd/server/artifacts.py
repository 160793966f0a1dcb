"""The routes that stream artifacts' bytes, which are addressed by their SHA-256."""

from aiohttp import web
from msgspec import json

from rigd.domain.requirements import whole_digest
from rigd.queries import contents
from rigd.server.web import HEADERS, SERVICE, credentials_of, json_reply

routes = web.RouteTableDef()


@routes.post("/v1/artifacts/{digest}")
async def upload(request: web.Request) -> web.Response:
    cx = await request.app[SERVICE].context(credentials_of(request))
    digest = whole_digest(request.match_info["digest"])
    contents.require_size(request.content_length or 0)
    size = await contents.receive(cx, digest, request.content.iter_any())
    return json_reply(json.encode({"digest": digest, "size": size}))


@routes.get("/v1/artifacts/{digest}", allow_head=False)
async def download(request: web.Request) -> web.StreamResponse:
    cx = await request.app[SERVICE].context(credentials_of(request))
    pieces = await contents.pieces(cx.store, whole_digest(request.match_info["digest"]))
    first = await anext(pieces)  # a small artifact is checked while an error can still be sent
    opaque = {"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff"}
    response = web.StreamResponse(headers=HEADERS | opaque)
    await response.prepare(request)
    await response.write(first)
    async for piece in pieces:
        await response.write(piece)
    return response
