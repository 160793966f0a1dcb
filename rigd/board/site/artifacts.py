"""A row's artifacts. An agent wrote them, so a browser gets text, a bitmap or a download."""

from pathlib import PurePath
from urllib.parse import quote

from aiohttp import web

from rigctl.api.artifact import ArtifactApi, Get
from rigd.board.site.door import POLICY
from rigd.board.site.visit import Routes, Visit
from rigd.queries import contents

routes = Routes()

# Not SVG, which can hold scripts.
BITMAPS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
LONGEST_SHOWN = 8 << 20
DOWNLOAD = "application/octet-stream"


def content_type(name: str, start: bytes) -> str:
    if bitmap := BITMAPS.get(PurePath(name).suffix.lower()):
        return f"image/{bitmap}"
    return DOWNLOAD if b"\0" in start else "text/plain; charset=utf-8"


@routes.visited("/rows/{id}/artifacts/{digest}/{name}")
async def artifact(visit: Visit) -> web.StreamResponse:
    named = visit.request.match_info
    wanted = Get(named["id"], name=named["name"], digest=named["digest"], inline=False)
    found = (await visit.call(ArtifactApi.get, wanted)).artifact
    pieces = await contents.pieces(visit.cx.store, found.digest)
    start = await anext(pieces, b"")
    saved = visit.asked("download") or found.size > LONGEST_SHOWN
    kind = DOWNLOAD if saved else content_type(found.name, start)
    way = "attachment" if kind == DOWNLOAD else "inline"
    response = web.StreamResponse(
        headers={
            "Content-Type": kind,
            "Content-Length": str(found.size),
            "Content-Disposition": f"{way}; filename*=UTF-8''{quote(found.name)}",
            "Content-Security-Policy": f"{POLICY}; sandbox",
        }
    )
    await response.prepare(visit.request)
    await response.write(start)
    async for piece in pieces:
        await response.write(piece)
    return response
