"""What surrounds every page: who is looking, and how much needs them."""

from typing import Any

from aiohttp import web
from msgspec import Struct

from rigctl.api.notice import ListNotices, Notice, NoticeApi
from rigd.board.site.render import html
from rigd.board.site.visit import Record, Visit
from rigd.model.seat import HUMAN
from rigd.model.times import moment

MOST = 1000


class Attention(Struct):
    """Rows of the views `escalations` and `stuck` over every rig, and notices of other things."""

    mine: list[Record]
    others: list[Record]
    stuck: list[Record]
    requests: list[Notice]
    news: list[Notice]
    truncated: bool

    @property
    def count(self) -> str:
        total = len(self.mine) + len(self.stuck) + len(self.requests)
        return f"{total}+" if self.truncated else str(total or "")


def _repeats(notice: Notice, covered: set[str]) -> bool:
    """Whether it only says what a card does. A verdict is asked for apart from any card."""
    if notice.item_id is None:  # a pool that is stuck
        return notice.kind in ("reminder", "stuck") and not covered.isdisjoint(notice.text.split())
    return notice.action and notice.kind != "verdict" and notice.item_id in covered


async def attention_of(visit: Visit) -> Attention:
    asked, stuck = await visit.view("escalations", MOST), await visit.view("stuck", MOST)
    me = (visit.cx.caller.seat, HUMAN)  # what is asked of `human` is for whoever is there
    questions = {row["id"] for row in asked.rows}
    covered = questions | {row["id"] for row in stuck.rows}
    notices = (await visit.call(NoticeApi.list, ListNotices(limit=MOST))).items
    notices = [each for each in notices if not _repeats(each, covered)]
    return Attention(
        [row for row in asked.rows if row["person"] in me],
        [row for row in asked.rows if row["person"] not in me],
        [row for row in stuck.rows if row["id"] not in questions],
        [notice for notice in notices if notice.action],
        [notice for notice in reversed(notices) if not notice.action],
        asked.truncated or stuck.truncated,
    )


async def page(visit: Visit, template: str, **values: Any) -> web.Response:
    cx = visit.cx
    frame = {
        "base": visit.base,
        "now": moment(cx.store.now()),
        "me": cx.caller.seat,
        "seats": [seat for _, seat in sorted(cx.roster.items()) if not seat.retired_to],
        "rigs": cx.roster.rigs(),
        "tiers": list(cx.config.deadlines),
        "asked": dict(visit.request.query),
        "attention": values.get("attention") or await attention_of(visit),
    }
    return await html(template, frame | values)
