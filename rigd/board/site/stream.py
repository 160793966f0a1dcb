"""The stream: observations, newest first."""

from aiohttp import web

from rigctl.api.stream import ListStream, StreamApi
from rigd.board.site.frame import page
from rigd.board.site.visit import Routes, Visit

routes = Routes()


@routes.visited("/stream")
async def stream(visit: Visit) -> web.Response:
    rig, tag, show = visit.asked("rig"), visit.asked("tag"), visit.asked("show")
    wanted = ListStream(
        rig=rig,
        all_rigs=rig is None,
        tag=[tag] if tag else None,
        unclassified=show == "unclassified",
        include_archived=show == "all",
        newest_first=True,
        limit=50,
        cursor=visit.asked("cursor"),
    )
    return await page(visit, "stream.html", found=await visit.call(StreamApi.list, wanted))
