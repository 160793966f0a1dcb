"""The brief: all that a seat needs to carry on after forgetting everything, in under 2 KB."""

from rigctl.api.notice import Brief, Briefing, NoticeApi
from rigctl.durations import spell
from rigd.domain import ownership
from rigd.domain.notices import clip
from rigd.domain.present import summary_of
from rigd.model.item import PARKED, READY, WORKING, Item
from rigd.queries.context import Context, handler
from rigd.queries.notices import new_notices
from rigd.queries.seats import loads

SHOWN = 4
# Bytes for each section. What an earlier one leaves unused passes to the next.
HELD_ROOM, NEW_ROOM, READY_ROOM = 750, 550, 250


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


def _held(cx: Context, item: Item) -> str:
    if item.lane == PARKED:
        state = f"blocked on {clip(str(item.blocked_on), 40)}"
    else:
        left = (item.deadline or 0) - cx.store.now()
        state = f"due in {spell(left)}" if left > 0 else "overdue"
    if not ownership.holds(cx.caller, item, cx.roster[item.destination].kind):
        state += f", held by worker {clip(item.worker or '(unnamed)', 20)}"
    elif item.displaced:
        state += f", attempt {item.attempt}"
    said = ("decided", item.decision), ("continue", item.continuation)
    line = f"{item.short} [{state}] {_cut(summary_of(item), 100)}"
    return line + "".join(f"; {what}: {_cut(text, 200)}" for what, text in said if text)


def _cut(text: str, size: int) -> str:
    """One line of at most `size` bytes, whatever its script."""
    return clip(text, len(clip(text, size).encode()[:size].decode(errors="ignore")) or 1)


@handler(NoticeApi.brief)
async def brief(cx: Context, request: Brief) -> Briefing:
    seat, store = cx.caller.seat, cx.store
    held = await store.find(
        Item,
        "no IN (SELECT no FROM item WHERE holder = :seat AND closed_at IS NULL ORDER BY "
        "coalesce(worker, '') <> :worker, lane, rank, updated_at DESC LIMIT :n) "
        "ORDER BY coalesce(worker, '') <> :worker, lane, rank, updated_at DESC",
        seat=seat,
        worker=cx.caller.worker or "",
        n=SHOWN * 2,
    )
    first = f"destination = :seat AND lane = {READY} ORDER BY rank, no LIMIT {SHOWN * 2}"
    ready = await store.find(Item, first, seat=seat)
    new = await new_notices(cx, SHOWN)
    [(held_count, new_count)] = await store.rows(
        "SELECT (SELECT count(*) FROM item WHERE holder = :seat AND closed_at IS NULL), "
        "(SELECT count(*) FROM notice WHERE seat = :seat AND delivered_at = 0)",
        seat=seat,
    )
    ready_count = (await loads(cx, [seat]))[seat][READY]
    await cx.roster_now()

    worker = f" (worker {clip(cx.caller.worker, 40)})" if cx.caller.worker else ""
    text = Sections(f"You are {seat}{worker}.")
    owned = "rigctl queue list --owned"
    text.add("Holding", [_held(cx, item) for item in held], held_count, HELD_ROOM, owned)
    shown = new[: text.add("New", [n.text for n in new], new_count, NEW_ROOM, "rigctl wait")]
    mentioned = {notice.subject for notice in shown}
    offers = [f"{i.short} {_cut(i.summary, 80)}" for i in ready if i.id not in mentioned][:SHOWN]
    unmentioned = ready_count - sum(item.id in mentioned for item in ready)
    text.add("Also ready" if mentioned else "Ready", offers, unmentioned, READY_ROOM, owned)
    text.lines.append(f"Next: {_next_step(cx, held, ready_count)}")
    ids = [notice.no for notice in shown]
    return Briefing(seat, "\n".join(text.lines), held_count, ready_count, new_count, ids)


def _next_step(cx: Context, held: list[Item], ready: int) -> str:
    if cx.caller.kind == "human":
        return "rigctl view show escalations"
    working = [item for item in held if item.lane == WORKING]
    for item in working:
        if ownership.holds(cx.caller, item, cx.roster[item.destination].kind):
            return f"rigctl queue show {item.short}, then complete, handoff or block it"
    if ready:
        return "rigctl queue claim --next"
    if working:
        return f"if its worker is gone, rigctl queue claim {working[0].short} --takeover"
    return "rigctl wait"
