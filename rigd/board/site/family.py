"""The rows around a row: what waits behind it, and a picture of how they are related."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from rigctl.api.item import Item
from rigd.store.store import Store

AMONG = "IN (SELECT value FROM each(:ids))"
ABOUT = "i.id, i.state, coalesce(i.holder, i.destination), substr(i.summary, 1, 120)"
# Each waiter beside the row that it waits for: as a dependency, a blocker, or a child.
WAITERS = f"""
    SELECT l.target, {ABOUT} FROM link AS l JOIN item AS i ON i.id = l.waiter
    WHERE l.target {AMONG} AND l.kind = 'after' AND i.closed_at IS NULL
    UNION ALL SELECT i.blocked_on, {ABOUT} FROM item AS i
    WHERE i.wait_kind = 'row' AND i.blocked_on {AMONG}
    UNION ALL SELECT c.id, {ABOUT} FROM item AS c JOIN item AS i ON i.id = c.parent
    WHERE c.id {AMONG} AND i.wait_kind = 'children' AND c.closed_at IS NULL
"""
MOST_BEHIND = 1000
DEEPEST = 50
CHAIN = 3  # rows drawn on each side
STACK = 5  # rows drawn of each other kind


class Relative(Struct):
    id: str
    state: str
    owner: str
    summary: str


async def waiting_behind(store: Store, ids: Sequence[str]) -> dict[str, list[Relative]]:
    """For each row, the rows that cannot go on until it does, nearest first."""
    waiters: dict[str, list[Relative]] = defaultdict(list)
    seen, frontier = set(ids), set(ids)
    for _ in range(DEEPEST):
        rows = await store.rows(f"{WAITERS} LIMIT {MOST_BEHIND}", ids=list(frontier))
        for target, *about in rows:
            waiters[target].append(Relative(*about))
        frontier = {row[1] for row in rows} - seen
        seen |= frontier
        if not frontier or len(seen) > MOST_BEHIND:
            break

    def behind(id: str) -> list[Relative]:
        found: dict[str, Relative] = {}
        queue = list(waiters[id])
        for waiter in queue:
            if waiter.id not in found:
                found[waiter.id] = waiter
                queue += waiters[waiter.id]
        return list(found.values())

    return {id: behind(id) for id in ids}


class Node(Struct):
    """A box of the picture. One with no row stands for those that are left out."""

    column: int  # the row itself is in column 0, and what comes before it is to the left
    line: int
    role: str
    row: Relative | None


class Picture(Struct):
    nodes: list[Node]

    @property
    def first(self) -> int:
        return min(node.column for node in self.nodes)

    @property
    def columns(self) -> int:
        return max(node.column for node in self.nodes) - self.first + 1

    @property
    def lines(self) -> int:
        return max(node.line for node in self.nodes) + 1


async def _chain(store: Store, id: str | None, step: int) -> list[Node]:
    """The handoffs before a row, or after it."""
    link, role = ("successor", "went on as") if step > 0 else ("predecessor", "continues")
    nodes: list[Node] = []
    while id and len(nodes) < CHAIN:
        [(*about, id)] = await store.rows(
            f"SELECT {ABOUT}, i.{link} FROM item AS i WHERE i.id = :id", id=id
        )
        nodes.append(Node(step * (len(nodes) + 1), 0, role, Relative(*about)))
    if id:
        nodes.append(Node(step * (CHAIN + 1), 0, "more handoffs", None))
    return nodes


async def picture_of(store: Store, item: Item) -> Picture:
    nodes = await _chain(store, item.predecessor, -1) + await _chain(store, item.successor, 1)

    async def stack(column: int, role: str, plural: str, where: str, *ids: str | None) -> None:
        rows = await store.rows(
            f"SELECT {ABOUT} FROM item AS i WHERE {where} LIMIT {STACK + 1}",
            ids=[id for id in ids if id],
        )
        line = sum(node.column == column for node in nodes)
        nodes.extend(Node(column, line + n, role, Relative(*r)) for n, r in enumerate(rows[:STACK]))
        if len(rows) > STACK:
            nodes.append(Node(column, line + STACK, f"more {plural}", None))

    named = f"i.id {AMONG} ORDER BY i.closed_at IS NOT NULL, i.no"
    dependents = f"i.id IN (SELECT waiter FROM link WHERE kind = 'after' AND target {AMONG})"
    await stack(0, "this row", "", named, item.id)
    await stack(-1, "part of", "", named, item.parent)
    await stack(-1, "blocked on", "", named, item.blocked_on)
    await stack(-1, "needs", "dependencies", named, *item.after)
    await stack(1, "child", "children", f"i.parent {AMONG} ORDER BY i.no", item.id)
    await stack(1, "needed by", "dependents", f"{dependents} ORDER BY i.no", item.id)
    await stack(1, "blocks", "blocked", f"i.wait_kind = 'row' AND i.blocked_on {AMONG}", item.id)
    return Picture(nodes)
