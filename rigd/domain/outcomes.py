"""Closing a row, and all that follows from it: for its source, and for rows that wait on it."""

from rigd.domain import links, notices, opening, ownership, pools, waits
from rigd.domain.lifecycle import NO_RUNG, NO_WAIT, linked, mark, move, reschedule
from rigd.domain.notices import clip
from rigd.model.item import Item, Link
from rigd.store.tx import Fields, Tx

FAILURES = frozenset({"failed", "denied", "expired", "exhausted", "revoked"})


def close(
    tx: Tx,
    item: Item,
    event: str,
    state: str,
    reason: str,
    note: str | None = None,
    fields: Fields | None = None,
    successor: Item | None = None,
) -> None:
    """Close a row. With a `successor`, its work goes on, and whoever waited now waits for that."""
    asked = item.blocked_on if item.wait_kind == "person" else None
    for dependency in links.dependencies(tx, item):
        tx.remove(dependency, "dropped")
    fields = {"closed_at": tx.now, "closure_reason": reason, **(fields or {})}
    if item.wait_kind:
        fields |= NO_WAIT
    if successor:
        fields |= {"successor": successor.id, "closure_target": successor.id}
    elif state in FAILURES or reason == "denied":
        fields["unacked_failure"] = 1
    if asked and not successor:
        fields["unanswered_by"] = asked
    in_pool = tx.roster[item.destination].kind == "pool"
    if in_pool:
        fields["pooled"] = 1
    move(tx, item, event, state, fields, note)

    by_owner = tx.caller.seat == item.owner
    if by_owner:
        notices.saw(tx, item.destination, "moved_at")
    owner_hears_outcome = item.owner == item.first_source and not (successor or in_pool)
    if ownership.held_by_colleague(tx, item) or not (by_owner or owner_hears_outcome):
        text = f"{item.short} was closed as {state} by {tx.caller.seat}. Stop work on it."
        notices.inform(tx, item.owner, "closed", item, text, even_self=True)
    if successor:
        follow(tx, item, successor)
    else:
        if asked:
            text = f"No answer is needed: {_ending(item)}"
            notices.inform(tx, asked, "withdrawn", item, text)
        if not in_pool:
            _report(tx, item.first_source, item, note)
        if item.watched:
            _release_waiters(tx, item, note)
    if item.parent:
        _check_join(tx, linked(tx, item.parent))
    if in_pool:
        pools.row_closed(tx, item)


def _ending(item: Item) -> str:
    how = item.state
    if item.state == "done" and not item.succeeded:
        how += f" ({item.closure_reason})"
    return f"{item.short} ({clip(item.summary, 80)}) ended {how}"


def _report(tx: Tx, seat: str, item: Item, note: str | None) -> None:
    # On a row that ended in another way, an error is that of an earlier attempt.
    said = (item.error if item.state in ("failed", "exhausted") else None) or note
    text = _ending(item) + (f": {clip(said, 500)}" if said else ".")
    if item.unacked_failure:
        text += f" Next: rigctl queue requeue {item.short}, or rigctl ack {item.short}"
        notices.ask(tx, seat, "outcome", item, text)
    else:
        notices.inform(tx, seat, "outcome", item, text)


def await_outcome(tx: Tx, item: Item, target: Item) -> None:
    """Have the first source of `item` hear how `target` ends. One link for each seat is enough."""
    heard = """SELECT 1 FROM link JOIN item ON item.id = link.waiter
        WHERE target = :id AND kind = 'outcome' AND coalesce(origin, source) = :seat LIMIT 1"""
    if not tx.rows(heard, id=target.id, seat=item.first_source):
        links.link(tx, "outcome", item, target)


def _links_to(tx: Tx, item: Item) -> list[Link]:
    return tx.find(Link, "target = :id ORDER BY id", id=item.id)


def _blocked_on(tx: Tx, item: Item) -> list[Item]:
    return tx.find(Item, "wait_kind = 'row' AND blocked_on = :id ORDER BY no", id=item.id)


def _release_waiters(tx: Tx, item: Item, note: str | None) -> None:
    for waiter in _blocked_on(tx, item):
        waits.wake(tx, waiter, "woken", _ending(item))
    for link in _links_to(tx, item):
        waiter = linked(tx, link.waiter)
        if link.kind == "outcome":
            tx.remove(link, "met")
            if waiter.first_source != item.first_source:
                _report(tx, waiter.first_source, item, note)
        elif item.succeeded:
            tx.remove(link, "met")
            mark(tx, waiter, "dependency-met", {"gates": waiter.gates - 1}, detail={"row": item.id})
            opening.offer(tx, waiter, "assigned", f"from {waiter.source} is ready")
        else:
            _gate_failed(tx, waiter, item)


def _gate_failed(tx: Tx, waiter: Item, failed: Item) -> None:
    """The waiter stays gated, and climbs the ladder until the failed row is requeued."""
    fields = {"failed_gates": waiter.failed_gates + 1}
    mark(tx, waiter, "dependency-failed", fields, detail={"row": failed.id})
    reschedule(tx, waiter, seen_at=tx.now)
    parent = linked(tx, waiter.parent) if waiter.parent else None
    if parent and parent.wait_kind == "children":
        why = f"its child {waiter.short} cannot start, as {_ending(failed)}"
        waits.wake(tx, parent, "woken", why)


def _check_join(tx: Tx, parent: Item) -> None:
    if parent.wait_kind != "children":
        return
    children = "FROM item WHERE parent = :id"
    if tx.rows(f"SELECT 1 {children} AND closed_at IS NULL LIMIT 1", id=parent.id):
        return
    sql = f"SELECT state, count(*) {children} AND successor IS NULL GROUP BY state ORDER BY state"
    counts = ", ".join(f"{count} {state}" for state, count in tx.rows(sql, id=parent.id))
    waits.wake(tx, parent, "woken", f"its children have closed ({counts or 'all passed on'})")


def follow(tx: Tx, item: Item, successor: Item, *, revives: bool = False) -> None:
    """Point whatever waits for `item` at its successor. `revives`: it had ended badly."""
    if not item.watched:
        return
    links.watch(tx, successor)
    for waiter in _blocked_on(tx, item):
        mark(tx, waiter, "wait-moved", {"blocked_on": successor.id})
    for link in _links_to(tx, item):
        tx.change(link, "moved", {"target": successor.id})
        if revives:
            waiter = linked(tx, link.waiter)
            fields = NO_RUNG | {"failed_gates": waiter.failed_gates - 1}
            mark(tx, waiter, "dependency-requeued", fields, detail={"row": successor.id})
            notices.settle(tx, waiter)
    if successor.predecessor == item.id:  # the work's parts go with it
        for child in links.open_children(tx, item):
            mark(tx, child, "parent-moved", {"parent": successor.id})
