"""Pools: their progress and spend, and the switch that pauses each."""

from aiohttp import web

from rigctl.api.pool import ListPools, PoolApi
from rigd.board.site.frame import page
from rigd.board.site.visit import Routes, Visit

routes = Routes()


@routes.visited("/pools")
async def pools(visit: Visit) -> web.Response:
    rig = visit.asked("rig")
    wanted = ListPools(rig=rig, all_rigs=rig is None, limit=50, cursor=visit.asked("cursor"))
    return await page(visit, "pools.html", found=await visit.call(PoolApi.list, wanted))
