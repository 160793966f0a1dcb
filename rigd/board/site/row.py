"""One row: what it asks for, what happened to it, its evidence and its relatives."""

from aiohttp import web

from rigctl.api.queue import QueueApi, Show, Transitions
from rigd.board.site.family import picture_of
from rigd.board.site.frame import page
from rigd.board.site.needs import cards_for
from rigd.board.site.visit import Routes, Visit

routes = Routes()

ENTRIES = 100


async def latest_entries(visit: Visit, id: str) -> str | None:
    """The cursor of the last page of a row's history, or of the page that ends `before`."""
    rows = await visit.cx.store.rows(
        "SELECT seq FROM event WHERE subject = :id AND seq < :before "
        f"ORDER BY seq DESC LIMIT 1 OFFSET {ENTRIES}",
        id=id,
        before=visit.number("before") or 2**62,
    )
    return str(rows[0][0]) if rows else None


@routes.visited("/rows/{id}")
async def row(visit: Visit) -> web.Response:
    shown = await visit.call(QueueApi.show, Show(visit.request.match_info["id"], full=True))
    item = shown.item
    cursor = await latest_entries(visit, item.id)
    history = Transitions(item.id, full=True, limit=ENTRIES, cursor=cursor)
    asking = await visit.view_of_rows("escalations", [item.id])
    return await page(
        visit,
        "row.html",
        item=item,
        execution=shown.execution,
        history=await visit.call(QueueApi.transitions, history),
        has_earlier=cursor is not None,
        questions=await cards_for(visit, list(asking.values())),
        pickup=(await visit.view_of_rows("pickup", [item.id])).get(item.id),
        picture=await picture_of(visit.cx.store, item),
    )
