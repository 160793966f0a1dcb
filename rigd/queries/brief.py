"""The brief: all that a seat needs to carry on after forgetting everything, in under 2 KB."""

from rigctl.api.notice import Brief, Briefing, NoticeApi
from rigctl.durations import spell
from rigd.domain import notices, ownership, sessions
from rigd.domain.notices import clip
from rigd.domain.present import summary_of
from rigd.model.item import PARKED, READY, WORKING, Item
from rigd.model.route import AgentSession
from rigd.queries.context import Context, handler
from rigd.queries.notices import new_notices, unread
from rigd.queries.seats import loads

SHOWN = 4
# Bytes for each section. What an earlier one leaves unused passes to the next.
HELD_ROOM, NEW_ROOM, READY_ROOM = 750, 450, 150
HELD = "holder = :seat AND closed_at IS NULL"
ASKS = "wait_kind = 'person' AND blocked_on = :seat"
OWNED, ESCALATIONS = "rigctl queue list --owned", "rigctl view show escalations"


class Sections:
    def __init__(self, first_line: str) -> None:
        self.lines = [first_line]
        self._room = 0

    def add(self, title: str, entries: list[str], total: int, room: int, more: str) -> int:
        """Add as many entries as fit whole. Returns how many."""
        self._room += room
        if not entries:
            return 0
        self.lines.append(f"{title} ({total}):")
        count = 0
        for entry in entries:
            size = len(entry.encode()) + 3
            if size > self._room:
                break
            self.lines.append(f"- {entry}")
            self._room -= size
            count += 1
        if count < total:
            self.lines.append(f"- {total - count} more: {more}")
        return count


def held_line(cx: Context, item: Item) -> str:
    if item.lane == PARKED:
        state = f"blocked on {_cut(str(item.blocked_on), 40)}"
    else:
        left = (item.deadline or 0) - cx.store.now()
        state = f"due in {spell(left)}" if left > 0 else "overdue"
    if not ownership.holds(cx.caller, item, cx.roster[item.destination].kind):
        state += f", held by worker {_cut(item.worker or '(unnamed)', 20)}"
    elif item.displaced:
        state += f", attempt {item.attempt}"
    line = f"{item.short} [{state}] {_cut(summary_of(item), 100)}"
    if item.decision and item.question:
        line += f"; asked: {_cut(item.question, 100)}"
    said = ("decided", item.decision), ("continue", item.continuation)
    return line + "".join(f"; {what}: {_cut(text, 200)}" for what, text in said if text)


def _cut(text: str, size: int) -> str:
    """One line of at most `size` bytes, whatever its script."""
    return clip(text, len(clip(text, size).encode()[:size].decode(errors="ignore")) or 1)


@handler(NoticeApi.brief)
async def brief(cx: Context, request: Brief) -> Briefing:
    seat, store = cx.caller.seat, cx.store
    order = "ORDER BY coalesce(worker, '') <> :worker, lane, rank, updated_at DESC"
    held = await store.find(
        Item,
        f"no IN (SELECT no FROM item WHERE {HELD} {order} LIMIT {SHOWN * 2}) {order}",
        seat=seat,
        worker=cx.caller.worker or "",
    )
    first = f"destination = :seat AND lane = {READY} ORDER BY rank, no LIMIT {SHOWN * 2}"
    ready = await store.find(Item, first, seat=seat)
    asks = await store.find(Item, f"{ASKS} ORDER BY blocked_at LIMIT {SHOWN * 2}", seat=seat)
    new = await new_notices(cx, SHOWN)
    where, params = unread(cx)
    [(held_count, ask_count, new_count, open_count)] = await store.rows(
        f"SELECT (SELECT count(*) FROM item WHERE {HELD}), "
        f"(SELECT count(*) FROM item WHERE {ASKS}), (SELECT count(*) FROM notice WHERE {where}), "
        f"(SELECT count(*) FROM notice WHERE {notices.ALARMS} AND delivered_at > 0)",
        **params,
    )
    ready_count = (await loads(cx, [seat]))[seat][READY]
    await cx.roster_now()

    text = Sections(introduction(cx))
    text.add("Holding", [held_line(cx, item) for item in held], held_count, HELD_ROOM, OWNED)
    shown = new[: text.add("New", [n.text for n in new], new_count, NEW_ROOM, "rigctl wait")]
    mentioned = {notice.subject for notice in shown}

    def add_rest(title: str, rows: list[Item], total: int, room: int, more: str) -> None:
        rest = [f"{i.short} {_cut(summary_of(i), 80)}" for i in rows if i.id not in mentioned]
        left = total - (len(rows) - len(rest))
        text.add(
            title if left == total else f"Also {title.lower()}", rest[:SHOWN], left, room, more
        )

    add_rest("To decide", asks, ask_count, 0, ESCALATIONS)
    add_rest("Ready", ready, ready_count, READY_ROOM, OWNED)
    if open_count:
        text.lines.append(f"Read but not dealt with: {open_count}; see rigctl notice list")
    text.lines.append(f"Next: {await _next_step(cx, held, ready_count)}")
    ids = [notice.no for notice in shown]
    return Briefing(seat, "\n".join(text.lines), held_count, ready_count, new_count, ids)


def introduction(cx: Context) -> str:
    worker = f" (worker {_cut(cx.caller.worker, 40)})" if cx.caller.worker else ""
    return f"You are {cx.caller.seat}{worker}."


async def _next_step(cx: Context, held: list[Item], ready: int) -> str:
    if cx.caller.kind == "human":
        return ESCALATIONS if cx.roster.rigs() else "rigctl seat add NAME@RIG, for each agent"
    others = []
    for item in held:
        if not ownership.holds(cx.caller, item, cx.roster[item.destination].kind):
            others.append(item)
        elif item.lane == WORKING:
            return f"rigctl queue show {item.short}, then complete, handoff or block it"
    if ready:
        return "rigctl queue claim --next"
    for session in await cx.store.find(AgentSession, "id = :id", id=sessions.id_of(cx.caller)):
        if session.pool:
            return f"rigctl queue claim --next --from {session.pool}"
    if others:  # parked ones too, or their wakes would go to a worker that is not there
        return f"if its worker is gone, rigctl queue claim {others[0].short} --takeover"
    return "rigctl wait"
