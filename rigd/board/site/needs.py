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
ABOUT = f"""
SELECT id, summary, state, rank, attempt, wait_kind, options,
    substr(error, 1, 300), substr(body, 1, 1300), (
    SELECT digest FROM artifact AS a WHERE a.item = item.id AND a.name = item.evidence_ref
    ORDER BY a.no DESC LIMIT 1
)
FROM item WHERE id {AMONG}
"""


class Card(Struct):
    """A row of `escalations` or `stuck`, with what a person needs in order to act on it."""

    row: Record
    behind: list[Relative]
    work: str  # the row's own summary, which a question stands in for
    state: str
    rank: int
    attempt: int
    wait_kind: str | None
    offered: str | None  # the options of its last question, as JSON
    error: str | None
    body: str
    artifact: str | None  # the digest of the row's artifact that its evidence names, if any

    @property
    def priority(self) -> str:
        return PRIORITIES[self.rank]

    @property
    def is_question(self) -> bool:
        return self.wait_kind == "person"

    @property
    def options(self) -> list[str]:
        return (
            json.decode(self.offered, type=list[str]) if self.is_question and self.offered else []
        )


async def cards_for(visit: Visit, rows: list[Record]) -> list[Card]:
    if not rows:
        return []
    ids = [row["id"] for row in rows]
    about = {id: rest for id, *rest in await visit.cx.store.rows(ABOUT, ids=ids)}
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
