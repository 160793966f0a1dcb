"""Reading notices, and waiting for them."""

from rigctl.api import notice as api
from rigctl.api.base import Page
from rigctl.api.item import PRIORITIES
from rigctl.api.notice import ListNotices, NoticeApi, Wait
from rigctl.durations import milliseconds
from rigd.domain import notices
from rigd.model.seat import Notice
from rigd.model.times import maybe_moment, moment
from rigd.queries.context import Context, countdown, cursor_numbers, handler, page


def shown(notice: Notice) -> api.Notice:
    return api.Notice(
        notice.no,
        notice.seat,
        notice.kind,
        notice.subject if notice.subject.startswith("qitem-") else None,
        notice.text,
        bool(notice.action),
        PRIORITIES[notice.rank],
        moment(notice.created_at),
        maybe_moment(notice.delivered_at),
    )


async def new_notices(cx: Context, limit: int) -> list[Notice]:
    where = "seat = :seat AND delivered_at = 0 ORDER BY rank, no LIMIT :limit"
    return await cx.store.find(Notice, where, seat=cx.caller.seat, limit=limit)


@handler(NoticeApi.wait)
async def wait(cx: Context, request: Wait) -> Page[api.Notice]:
    left = countdown(milliseconds(request.patience or 0, "timeout", allow_zero=True))
    with cx.store.hub.listen(notices.topic(cx.caller.seat)) as bell:
        while True:
            found = await new_notices(cx, request.limit + 1)
            if found or left() <= 0 or not await bell.wait(left()):
                # There is no cursor: once these are confirmed, the next wait gives the rest.
                return Page([shown(n) for n in found[: request.limit]], len(found) > request.limit)


@handler(NoticeApi.list)
async def list_notices(cx: Context, request: ListNotices) -> Page[api.Notice]:
    rank, no = cursor_numbers(request, 2) or (0, 0)
    found = await cx.store.find(
        Notice,
        "seat = :seat AND (rank, no) > (:rank, :no) ORDER BY rank, no LIMIT :limit",
        seat=cx.caller.seat,
        rank=rank,
        no=no,
        limit=request.limit + 1,
    )
    return page(found, request, shown, lambda notice: (notice.rank, notice.no))
