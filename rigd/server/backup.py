"""`GET /v1/backup`: a consistent copy of a SQLite store, taken while writes go on."""

import asyncio
import os
from tempfile import TemporaryDirectory

import aiosqlite
from aiohttp import web

from rigctl.errors import Conflict
from rigd.server.access import scoped
from rigd.server.web import HEADERS, SERVICE
from rigd.store.sqlite import Explained, SqliteEngine

routes = web.RouteTableDef()

CHUNK = 1 << 20


async def _copy(engine: SqliteEngine, path: str) -> None:
    """VACUUM reads one snapshot, and leaves out the free pages where erased text may linger."""
    with Explained(engine.path):
        async with aiosqlite.connect(engine.read_only_uri, uri=True) as db:
            try:
                await db.execute("VACUUM INTO ?", [path])
            finally:
                await db.interrupt()  # if the caller has left


@routes.get("/v1/backup")
@scoped("admin")
async def backup(request: web.Request) -> web.StreamResponse:
    service = request.app[SERVICE]
    engine = service.store.engine
    if not isinstance(engine, SqliteEngine):
        raise Conflict("not_sqlite", "this store is not a SQLite file", "rigctl export FILE")
    with TemporaryDirectory(prefix="rigd.db.backup-", dir=service.home.path) as folder:
        path = os.path.join(folder, "copy")
        await _copy(engine, path)
        copy = open(path, "rb")  # noqa: SIM115 - it outlives its name, so a crash leaves no litter
    with copy:
        response = web.StreamResponse(headers=HEADERS | {"Content-Type": "application/vnd.sqlite3"})
        response.content_length = os.fstat(copy.fileno()).st_size
        await response.prepare(request)
        while piece := await asyncio.to_thread(copy.read, CHUNK):
            await response.write(piece)
    return response
