"""Every view, built in or custom, as a table."""

from aiohttp import web

from rigctl.api.view import ListViews, View, ViewApi
from rigctl.errors import RigError
from rigd.board.site.frame import page
from rigd.board.site.visit import Routes, Visit

routes = Routes()

MOST = 1000


async def all_views(visit: Visit) -> list[View]:
    return (await visit.call(ViewApi.list, ListViews(limit=10_000))).items


@routes.visited("/views")
async def views(visit: Visit) -> web.Response:
    return await page(visit, "views.html", views=await all_views(visit))


@routes.visited("/views/{name}")
async def view(visit: Visit) -> web.Response:
    name = visit.request.match_info["name"].lower()
    about = next((view for view in await all_views(visit) if view.name == name), None)
    limit = min(visit.number("limit") or 100, MOST)
    # A parameter's field is `:name`, so that it cannot be taken for `rig` or `limit`.
    params = [
        f"{k[1:]}={value}" for k, value in visit.request.query.items() if k[:1] == ":" and value
    ]
    result = error = None
    try:
        result = await visit.view(name, limit, visit.asked("rig"), params)
    except RigError as refusal:  # such as a missing parameter, which the page has a field for
        if about is None:
            raise
        error = refusal
    return await page(visit, "view.html", view=about, result=result, error=error, limit=limit)
