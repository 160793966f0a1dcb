"""Needs you: questions, rows addressed to a person, stuck work, and news."""

from aiohttp import web
from msgspec import Struct, json

from rigctl.api.item import CLOSED_STATES, PRIORITIES
from rigd.board.site.family import AMONG, Relative, waiting_behind
from rigd.board.site.frame import attention_of, page
from rigd.board.site.render import html
from rigd.board.site.visit import Record, Routes, Visit
from rigd.model.ids import is_item_id
from rigd.model.times import moment

routes = Routes()

SHOWN = 50  # of each kind
PREVIEW = 1200


class Card(Struct):
    """A row of `escalations` or `stuck`, with what a person needs in order to act on it."""

    row: Record
    behind: list[Relative]
    work: str  # the row's own summary, which a question stands in for
    state: str
    priority: str
    holder: str | None
    attempt: int
    is_question: bool
    body: str

    @property
    def options(self) -> list[str]:
        return json.decode(self.row["options"] or "[]", type=list[str])


async def cards_for(visit: Visit, rows: list[Record]) -> list[Card]:
    if not rows:
        return []
    ids = [row["id"] for row in rows]
    found = await visit.cx.store.rows(
        f"SELECT id, summary, state, rank, holder, attempt, wait_kind, "
        f"substr(body, 1, {PREVIEW + 1}) FROM item WHERE id {AMONG}",
        ids=ids,
    )
    about = {
        id: (
            *(summary, state, PRIORITIES[rank], holder, attempt, wait_kind == "person"),
            body if len(body) <= PREVIEW else body[:PREVIEW] + "…",
        )
        for id, summary, state, rank, holder, attempt, wait_kind, body in found
    }
    behind = await waiting_behind(visit.cx.store, ids)
    return [Card(row, behind[row["id"]], *about[row["id"]]) for row in rows]


@routes.visited("/")
async def needs_you(visit: Visit) -> web.Response:
    attention = await attention_of(visit)
    stuck = attention.stuck[:SHOWN]
    return await page(
        visit,
        "needs.html",
        attention=attention,
        mine=await cards_for(visit, attention.mine[:SHOWN]),
        others=await cards_for(visit, attention.others[:SHOWN]),
        stuck=await cards_for(visit, [row for row in stuck if is_item_id(row["id"])]),
        stuck_pools=[row for row in stuck if not is_item_id(row["id"])],
        requests=attention.requests[:SHOWN],
        news=attention.news[:SHOWN],
    )


@routes.visited("/rows/{id}/outcome")
async def outcome(visit: Visit) -> web.Response:
    """What became of a question that a page still shows."""
    item = await visit.cx.item(visit.request.match_info["id"])
    endings = await visit.cx.store.rows(
        "SELECT kind, state, actor, note FROM transitions WHERE item_id = :id AND at >= :asked_at "
        "AND (kind IN ('resolved', 'rerouted') OR state IN (SELECT value FROM each(:closed))) "
        "ORDER BY kind = 'rerouted', seq LIMIT 1",  # a question can outlast a reroute
        closed=list(CLOSED_STATES),
        id=item.id,
        asked_at=visit.number("asked_at") or 0,
    )
    values = {"me": visit.cx.caller.seat, "now": moment(visit.cx.store.now()), "id": item.id}
    return await html("outcome.html", values | {"ending": next(iter(endings), None)})
