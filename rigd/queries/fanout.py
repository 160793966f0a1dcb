"""A fan-out's dry run, and a row's family."""

from collections import defaultdict
from typing import NoReturn

from msgspec import structs

from rigctl.api.base import Page
from rigctl.api.fanout import FannedOut, Fanout, FanoutApi, Relative, Tree
from rigctl.errors import RigError
from rigd.domain import children, fanout, present
from rigd.model.item import Item
from rigd.queries.context import Context, cursor_numbers, handler
from rigd.queries.items import LISTED
from rigd.store.tx import Tx

AMONG = "IN (SELECT value FROM each(:ids))"


class Rehearsed(RigError):
    """Raised by a job that went well, so that it is undone."""

    def __init__(self, reply: FannedOut) -> None:
        super().__init__("dry_run", "nothing was opened")
        self.reply = reply


@handler(FanoutApi.fanout, when=lambda request: request.dry_run)
async def dry_run(cx: Context, request: Fanout) -> FannedOut:
    """It is the real rule that runs, so a dry run finds every fault that a real one would."""

    def rehearse(tx: Tx) -> NoReturn:
        raise Rehearsed(fanout.fanout(tx, request))

    try:
        await cx.write(rehearse, heavy=True)
    except Rehearsed as rehearsal:
        for child in rehearsal.reply.queued:
            if child.created:
                child.id = None
        return rehearsal.reply


async def _tops(cx: Context, item: Item) -> list[str]:
    """The row at the top of a family, and those that have carried its work on."""
    seen = {item.id}
    while (above := item.parent or item.predecessor) and above not in seen:
        seen.add(above)
        item = await cx.item(above)
    tops = [item.id]
    while item.successor and (item := await cx.item(item.successor)).predecessor == tops[-1]:
        tops.append(item.id)
    return tops


async def _family(cx: Context, item: Item) -> list[tuple[str, int]]:
    """Each row's id and depth, in the order of a drawn tree."""
    if parent := cx.caller.parent:
        if item.id != parent:
            children.require_reach(cx.caller, item)
        rows = await cx.store.rows("SELECT id FROM item WHERE parent = :id ORDER BY no", id=parent)
        return [(id, 1) for (id,) in rows]
    level = tops = await _tops(cx, item)
    below: dict[str, list[str]] = defaultdict(list)
    seen = set(tops)
    while level:
        sql = f"SELECT id, parent FROM item WHERE parent {AMONG} ORDER BY no"
        rows = [row for row in await cx.store.rows(sql, ids=level) if row[0] not in seen]
        for id, above in rows:
            below[above].append(id)
        seen.update(level := [id for id, _ in rows])
    ordered, stack = [], [(id, 0) for id in reversed(tops)]
    while stack:
        ordered.append(stack.pop())
        id, depth = ordered[-1]
        stack += [(child, depth + 1) for child in reversed(below[id])]
    return ordered


@handler(FanoutApi.tree)
async def tree(cx: Context, request: Tree) -> Page[Relative]:
    family = await _family(cx, await cx.item(request.id))
    [start] = cursor_numbers(request, 1) or [0]
    end = start + request.limit
    depths = dict(family[start:end])
    rows = await cx.store.rows(f"SELECT {LISTED} FROM item WHERE id {AMONG}", ids=list(depths))
    items = {row[0]: Item(*row) for row in rows}
    named = f"SELECT item, ref FROM child WHERE item {AMONG}"
    refs: dict[str, str | None] = dict(await cx.store.rows(named, ids=list(depths)))
    roster = await cx.roster_now()

    def relative(item: Item) -> Relative:
        return Relative(
            **structs.asdict(present.listed(item, cx.config, roster)),
            depth=depths[item.id],
            ref=refs.get(item.id),
            after=(item.depends_on or "").split(),
        )

    more = end < len(family)
    return Page([relative(items[id]) for id in depths], more, str(end) if more else None)
