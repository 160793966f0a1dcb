"""`GET /v1/export` and `POST /v1/import`: a whole store, out and in."""

import asyncio
from tempfile import TemporaryFile
from typing import IO

from aiohttp import web
from msgspec import json

from rigctl import __version__
from rigctl.errors import Unavailable
from rigd.domain.identity import require_controller
from rigd.model.head import Head
from rigd.queries.context import Context, Service
from rigd.queries.importing import Import, require_empty
from rigd.server.access import scoped
from rigd.server.web import SERVICE, credentials_of, json_reply
from rigd.store import export

routes = web.RouteTableDef()


def _imports(service: Service) -> list[Import]:
    """Those that are under way."""
    return []


async def _controller(request: web.Request, what: str) -> Context:
    cx = await request.app[SERVICE].context(credentials_of(request))
    require_controller(cx.caller, what)
    return cx


@routes.get("/v1/export", allow_head=False)
@scoped("admin")
async def send_export(request: web.Request) -> web.StreamResponse:
    cx = await _controller(request, "export the store")
    headers = {"Content-Type": "application/jsonl", "Rig-Version": __version__}
    response = web.StreamResponse(headers=headers)
    async with cx.store.engine.snapshot() as read:
        async for piece in export.write(read):
            await response.prepare(request)  # only now, so that an early failure can be told
            await response.write(piece)
    return response


@routes.post("/v1/import")
@scoped("admin")
async def take_import(request: web.Request) -> web.Response:
    cx = await _controller(request, "import a store")
    require_empty(await cx.store.head(), cx.store.engine)
    # It goes to disk first, so that a slow sender does not hold the write lock.
    file = TemporaryFile(dir=cx.service.home.path)  # noqa: SIM115
    try:
        await _receive(request, file)
    except BaseException:
        file.close()
        raise
    work = Import(cx.store.engine, file, request.query.get("name", "the file")[:500])
    # If the caller leaves, the work must still own its file until it has noticed and rolled back.
    task = asyncio.create_task(_carry_out(cx, work, file))
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    try:
        head = await asyncio.shield(task)
    finally:
        work.abandoned = True
    cx.store.hub.publish(None)
    return json_reply(json.encode({"rows": work.done, "events": head.seq, "head": head.digest}))


async def _receive(request: web.Request, file: IO[bytes]) -> None:
    async for piece in request.content.iter_any():
        try:
            file.write(piece)
            file.flush()
        except OSError as error:
            why = f"the daemon's home has no room for the upload: {error.strerror}"
            raise Unavailable("disk_full", why, "free some disk space") from None


async def _carry_out(cx: Context, work: Import, file: IO[bytes]) -> Head:
    under_way = cx.service.part(_imports)
    under_way.append(work)
    try:
        with file:
            await asyncio.to_thread(work.check)
            return await cx.write(work.load, heavy=True)
    finally:
        under_way.remove(work)


@routes.get("/v1/import")
@scoped("admin")
async def import_progress(request: web.Request) -> web.Response:
    cx = await _controller(request, "watch an import")
    steps = [{"step": w.step, "done": w.done, "total": w.total} for w in cx.service.part(_imports)]
    return json_reply(json.encode({"imports": steps}))
