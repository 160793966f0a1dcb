"""Reading notices, and waiting for them."""

from typing import Any

from msgspec import json

from rigctl.api import notice as api
from rigctl.api.base import Page
from rigctl.api.item import PRIORITIES
from rigctl.api.notice import ListNotices, NoticeApi, ShowTrail, Trail, Wait
from rigctl.durations import milliseconds
from rigd.domain import notices
from rigd.model.seat import Notice
from rigd.model.times import maybe_moment, moment
from rigd.queries.context import Context, countdown, cursor_numbers, handler, page

NEW = "seat = :seat AND delivered_at = 0"
# News of a claim is for the worker that holds it, and a takeover passes it on. News that a claim
# has ended waits for its worker until `:kept`; by then that worker may be gone, so any may read it.
ANOTHER_WORKERS = """
SELECT 1 FROM item WHERE item.id = notice.subject AND CASE
    WHEN notice.kind IN ('reminder', 'stuck', 'outcome') THEN FALSE
    WHEN notice.kind = 'displaced' THEN
        (holder = notice.seat AND coalesce(worker, '') = :worker) OR (
            notice.created_at > :kept
            AND replace(coalesce(displaced, ''), :pair, '') = coalesce(displaced, '')
        )
    ELSE holder = notice.seat AND coalesce(worker, '') <> :worker
        AND (closed_at IS NULL OR notice.created_at > :kept)
END"""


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


def unread(cx: Context) -> tuple[str, dict[str, Any]]:
    """The condition, and its parameters, for the notices that are new to this caller."""
    caller = cx.caller
    if caller.worker is None:
        return NEW, {"seat": caller.seat}
    pair = json.encode([caller.seat, caller.worker]).decode()
    kept = cx.store.now() - cx.config.ladder_for("routine")[0]
    params = {"seat": caller.seat, "worker": caller.worker, "pair": pair, "kept": kept}
    return f"{NEW} AND NOT EXISTS ({ANOTHER_WORKERS})", params


async def new_notices(cx: Context, limit: int, subject: str | None = None) -> list[Notice]:
    where, params = unread(cx)
    if subject:
        where, params = f"{where} AND subject = :subject", params | {"subject": subject}
    order = f"ORDER BY rank, no LIMIT {limit}"
    return await cx.store.find(Notice, f"{where} {order}", **params)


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


@handler(NoticeApi.trail)
async def trail(cx: Context, request: ShowTrail) -> Trail:
    item = await cx.item(request.id)
    steps = {
        "delivered": item.delivered_at,
        "acknowledged": item.acked_at or item.claimed_at,
        "claimed": item.claimed_at,
    }
    ids = [notices.notice_id(item.id, seat) for seat in (item.told or "").split()]
    among = "id IN (SELECT value FROM each(:ids)) ORDER BY no"
    outstanding = await cx.store.find(Notice, among, ids=ids) if ids else []
    return Trail(
        item_id=item.id,
        destination=item.destination,
        state=item.state,
        reached=next((step for step in reversed(steps) if steps[step]), "stored"),
        stored_at=moment(item.created_at),
        **{f"{step}_at": maybe_moment(at) for step, at in steps.items()},
        rung=item.rung,
        outstanding=[shown(notice) for notice in outstanding],
    )
