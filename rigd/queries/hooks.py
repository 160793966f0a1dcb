"""What an agent client's hook should say, at each point in an agent's turn."""

import asyncio

from rigctl.api.notice import Brief
from rigctl.api.route import Hook, HookReply, RouteApi
from rigd.domain import claims, notices, ownership, pool_ladder, pools, schedule, sessions
from rigd.domain.lifecycle import linked
from rigd.model.item import READY, WORKING, Item
from rigd.model.pool import Pool
from rigd.model.route import AgentSession
from rigd.queries import brief
from rigd.queries.context import Context, Service, handler
from rigd.queries.notices import new_notices
from rigd.store.tx import Tx

ROOM = 5000  # bytes of notices; Codex moves an output of over about 2,500 tokens to a file
MOST, OFFERS_SHOWN = 1000, 5
LIFE_EVERY = 10_000  # a hook follows every tool call, and need not cost a commit each time
POOL_HAS_MORE = "rigd: {0} has rows ready. Next: rigctl queue claim --next --from {0}"
MINE = f"{brief.HELD} AND lane = {WORKING} AND coalesce(worker, '') = :worker"


@handler(RouteApi.hook)
async def hook(cx: Context, request: Hook) -> HookReply:
    if cx.caller.kind != "agent":  # an agent must never read a person's notices for them
        return HookReply()
    only = await cx.item(request.item) if request.item else None
    if request.event == "compact":
        await cx.write(lambda tx: sessions.note(tx, brief_owed=1))
        return HookReply()
    found = await cx.store.find(AgentSession, "id = :id", id=sessions.id_of(cx.caller))
    session = found[0] if found else AgentSession("")
    if request.event == "idle":
        return HookReply() if only else await _idle(cx, session.pool)
    if request.event == "start" or (session.brief_owed and request.event != "stop"):
        await cx.write(sessions.begin)
        await _show_life(cx, only)
        return await _bearings(cx, only)
    news = await _news(cx, only)  # first, as a sign of life withdraws a reminder, read or not
    await _show_life(cx, only)
    if request.event != "stop":
        return news
    state = f"notice {max(news.notices)}" if news.notices else None
    if not (state or only):  # `rigctl work` closes its own row, and claims the next
        news, state = await _work_left(cx, session, request)
    if state and not await cx.write(lambda tx: sessions.may_hold_up(tx, state)):
        return HookReply()
    return news


async def _bearings(cx: Context, only: Item | None) -> HookReply:
    if only is None:
        briefing = await brief.brief(cx, Brief())
        return HookReply(f"rigd: {briefing.text}", briefing.notices)
    await cx.roster_now()
    news = await _news(cx, only)
    lines = [f"rigd: {brief.introduction(cx)} This session is for the row {only.short} alone."]
    if only.closed_at is None and only.holder:
        lines.append(brief.held_line(cx, only))
    return HookReply("\n".join(filter(None, [*lines, news.text])), news.notices)


async def _show_life(cx: Context, only: Item | None) -> None:
    rows = await cx.store.rows(
        f"SELECT id FROM item WHERE {MINE} "
        f"AND (seen_at <= :now - {LIFE_EVERY} OR seen_at <= :now - lease / 4 OR lapsed = 1 "
        "OR (rung > 0 AND overdue = 0))",
        seat=cx.caller.seat,
        worker=cx.caller.worker or "",
        now=cx.store.now(),
    )
    quiet = [id for (id,) in rows if only is None or id == only.id]

    def show_life(tx: Tx) -> None:
        for id in quiet:
            if ownership.is_holder(tx, item := linked(tx, id)):
                claims.show_life(tx, item)

    if quiet:
        await cx.write(show_life)


async def _news(cx: Context, only: Item | None) -> HookReply:
    """New notices as one text. A flood of offers is only counted, as claiming finds them all."""
    found = await new_notices(cx, MOST, only.id if only else None)
    lines: list[str] = []
    told, offers, room = [], 0, ROOM
    for notice in found:
        is_offer = notice.kind == "assigned" and notice.action
        if not (is_offer and offers >= OFFERS_SHOWN):
            line = f"- [{notice.kind}] {notice.text}"
            if lines and len(line.encode()) > room:
                break
            room -= len(line.encode())
            lines.append(line)
        offers += is_offer
        told.append(notice.no)
    if offers > OFFERS_SHOWN:
        lines.append(f"- {offers - OFFERS_SHOWN} more rows are ready: rigctl queue claim --next")
    if len(told) < len(found):
        lines.append("- There are more notices: rigctl wait")
    if not told:
        return HookReply()
    return HookReply("\n".join([f"rigd has news for {cx.caller.seat}:", *lines]), told)


async def _work_left(
    cx: Context, session: AgentSession, request: Hook
) -> tuple[HookReply, str | None]:
    """What the worker has yet to do, and a name for that state that only progress changes."""
    seat = cx.caller.seat
    mine = await cx.store.rows(
        f"SELECT id FROM item WHERE {MINE} ORDER BY rank, no LIMIT {MOST}",
        seat=seat,
        worker=cx.caller.worker or "",
    )
    if mine:
        item = await cx.item(mine[0][0])
        await cx.roster_now()
        text = (
            f"rigd: {seat} still holds {brief.held_line(cx, item)}\n"
            "It stays open until rigctl queue complete, handoff, fail or block is run on it."
        )
        return HookReply(text), " ".join(["held", *(id for (id,) in mine)])
    if first := await _first_ready(cx, seat):
        text = f"rigd: {first[-8:]} is ready for {seat}. Next: rigctl queue claim --next"
        return HookReply(text), f"ready {first}"
    for pool in await cx.store.find(Pool, "id = :id", id=session.pool) if session.pool else ():
        paused = pool_ladder.why_paused(pool)
        if not await _first_ready(cx, pool.id):
            await _leave_if_drained(cx, pool)
        elif look := pools.must_look(pool, request.looked):
            return HookReply(look_for=look.path), None
        elif not ((paused and paused[0] != "stop-file") or any((request.looked or {}).values())):
            return HookReply(POOL_HAS_MORE.format(pool.id)), f"pool {session.last_claim}"
    return HookReply(), None


async def _first_ready(cx: Context, seat: str) -> str | None:
    first = f"SELECT id FROM item WHERE destination = :seat AND lane = {READY} ORDER BY rank, no"
    return next((id for (id,) in await cx.store.rows(f"{first} LIMIT 1", seat=seat)), None)


async def _leave_if_drained(cx: Context, pool: Pool) -> None:
    still_open = "SELECT 1 FROM item WHERE destination = :pool AND lane IS NOT NULL LIMIT 1"
    if not await cx.store.rows(still_open, pool=pool.id):
        await cx.write(lambda tx: sessions.note(tx, pool=None, last_claim=None))


def _waiters(service: Service) -> dict[str, object]:
    """The latest idle waiter of each worker. The client starts another at every stop."""
    return {}


async def _is_open_for_claims(cx: Context, pool: str | None) -> bool:
    found = await cx.store.find(Pool, "id = :id", id=pool) if pool else []
    return bool(
        found and not pool_ladder.why_paused(found[0]) and await _first_ready(cx, found[0].id)
    )


async def _idle(cx: Context, pool: str | None) -> HookReply:
    """Wait for a notice, or for the worker's pool to have rows again."""
    waiters, worker, me = cx.service.part(_waiters), sessions.id_of(cx.caller), object()
    hub, replaced = cx.store.hub, f"idle {worker}"
    topics = [notices.topic(cx.caller.seat), replaced]
    if await _is_open_for_claims(cx, pool):
        pool = None  # the stop hook has said so already
    waiters[worker] = me
    hub.publish([replaced])

    async def reason() -> HookReply:
        news = await _news(cx, None)
        if news.text or not await _is_open_for_claims(cx, pool):
            return news
        return HookReply(POOL_HAS_MORE.format(pool))

    try:
        with hub.listen(*topics, *([schedule.ready_topic(pool)] if pool else [])) as bell:
            while waiters.get(worker) is me:
                if (await reason()).text:
                    # A burst is one wake, and another hook may be telling the agent right now.
                    await asyncio.sleep(cx.config.notify.gather_ms / 1000)
                    if (reply := await reason()).text and waiters.get(worker) is me:
                        return reply
                await bell.wait()
        return HookReply()
    finally:
        if waiters.get(worker) is me:
            del waiters[worker]
