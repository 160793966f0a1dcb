"""The graph of waits: dependencies, blockers and joins. It never has a cycle."""

from collections.abc import Iterable

from rigctl.errors import Conflict
from rigd.domain.lifecycle import linked, load
from rigd.model.item import Item, Link
from rigd.store.tx import Tx


def live_end(tx: Tx, item: Item) -> Item:
    """The row that carries this one's work now, or that carried it last."""
    while item.successor:
        item = linked(tx, item.successor)
    return item


def first_of_chain(tx: Tx, item: Item) -> Item:
    """The row with which this one's work began."""
    while item.predecessor:
        item = linked(tx, item.predecessor)
    return item


def last_opened_for(tx: Tx, item: Item) -> Item:
    """Like `live_end`, but only through rows that opened for this work, and so took its parts."""
    while item.successor and (successor := linked(tx, item.successor)).predecessor == item.id:
        item = successor
    return item


def unmet(tx: Tx, ids: Iterable[str]) -> list[Item]:
    """Of the rows named as dependencies, the open rows that have yet to succeed."""
    ends = {end.id: end for end in (live_end(tx, load(tx, id)) for id in ids)}
    for end in ends.values():
        if end.closed_at is not None and not end.succeeded:
            raise Conflict(
                "dead_wait",
                f"the row would wait for {end.id}, which ended {end.state} and will never succeed",
                f"first: rigctl queue requeue {end.short}",
            )
    return [end for end in ends.values() if end.closed_at is None]


def watch(tx: Tx, target: Item) -> None:
    if not target.watched:
        tx.touch(target, watched=1)


def link(tx: Tx, kind: str, waiter: Item, target: Item) -> None:
    fields = {"kind": kind, "waiter": waiter.id, "target": target.id}
    tx.add(Link, f"link-{tx.head.seq + 1}", "linked", fields)
    watch(tx, target)


def dependencies(tx: Tx, item: Item) -> list[Link]:
    if not item.gates:
        return []
    return tx.find(Link, "waiter = :id AND kind = 'after' ORDER BY id", id=item.id)


def open_children(tx: Tx, parent: Item) -> list[Item]:
    return tx.find(Item, "parent = :id AND closed_at IS NULL ORDER BY no", id=parent.id)


def waits_for(tx: Tx, item: Item) -> list[Item]:
    if item.closed_at is not None:
        return []
    targets = [linked(tx, each.target) for each in dependencies(tx, item)]
    if item.wait_kind == "row":
        targets.append(linked(tx, str(item.blocked_on)))
    elif item.wait_kind == "children":
        targets += open_children(tx, item)
    return targets


def refuse_cycle(tx: Tx, waiter: Item, targets: Iterable[Item]) -> None:
    """Refuse to let `waiter` wait for `targets` if any of them already waits for it."""
    frontier = list(targets)
    reached_from = {target.id: waiter for target in frontier}
    for item in frontier:  # grows as it is walked
        if item is waiter:
            path = [waiter.id]
            while (item := reached_from[item.id]) is not waiter:
                path.append(item.id)
            raise Conflict(
                "cycle",
                f"these rows would wait for each other: {' -> '.join([waiter.id, *path[::-1]])}",
                "close or unblock one of them first",
            )
        for target in waits_for(tx, item):
            if target.id not in reached_from:
                reached_from[target.id] = item
                frontier.append(target)
