"""Opening a manifest's children: all or none, and none twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from msgspec import structs, to_builtins

from rigctl.api import fanout as api
from rigctl.api.fanout import FannedOut, Fanout, FanoutApi, Queued
from rigctl.errors import Conflict, RigError, invalid, too_large
from rigd.domain import children, links, opening
from rigd.domain.lifecycle import linked
from rigd.domain.rules import rule
from rigd.model import ids
from rigd.model.digests import digest
from rigd.model.fanout import Child
from rigd.model.item import Item
from rigd.store.tx import Tx


@rule(FanoutApi.fanout)
def fanout(tx: Tx, request: Fanout) -> FannedOut:
    parent = children.parent_for(tx, request.parent)
    # A parent that was handed off or requeued is the same work, with the same children.
    family = links.first_of_chain(tx, parent).id if parent else None
    scope = request.scope or family
    _check_size(request)
    if request.items and scope is None:
        raise invalid(
            "without a scope, a rerun could not find these children",
            'give --scope or --parent, or put "scope" in the manifest',
        )
    keys = {child.ref: digest(scope, child.ref) for child in request.items}
    found = tx.find(Child, "id IN (SELECT value FROM each(:ids))", ids=list(keys.values()))
    known = {child.id: child for child in found}
    rig = request.rig or (parent.rig if parent else tx.caller.rig)
    queued: dict[str, Queued] = {}
    for child in _in_order(request.items):
        with _naming(child):
            child = _addressed(tx, child, request, rig)
            fingerprint = _fingerprint(child, family)
            before = known.get(keys[child.ref])
            if before and before.fingerprint != fingerprint:
                raise _edited(tx, before, scope)
            id = before.item if before else _open(tx, child, parent, queued).id
        if not before:
            fields = {"item": id, "ref": child.ref, "fingerprint": fingerprint}
            tx.add(Child, keys[child.ref], "fanned-out", fields)
        queued[child.ref] = Queued(child.ref, id, before is None)
    return FannedOut(scope, parent.id if parent else None, [queued[ref] for ref in keys])


def _check_size(request: Fanout) -> None:
    count, most = len(request.items), request.max_items
    if count > most:
        over = f"the manifest of {count} children, from {request.items[most].ref!r} on,"
        raise too_large(
            over, most, "items", f"nothing was opened; to allow it: --max-items {count}"
        )
    if not (count or request.allow_empty):
        raise invalid("the manifest has no children", "if that is right, add --allow-empty")


@contextmanager
def _naming(child: api.Child) -> Iterator[None]:
    try:
        yield
    except RigError as error:
        error.message = f"child {child.ref!r}: {error.message}"
        raise


def _in_order(manifest: list[api.Child]) -> Iterator[api.Child]:
    """Each child after those that it depends on, and otherwise as written."""
    place: dict[str, int] = {}
    for n, child in enumerate(manifest):
        if (first := place.setdefault(child.ref, n)) != n:
            raise invalid(f"entries {first + 1} and {n + 1} have the same ref, {child.ref!r}")
    graph: TopologicalSorter[int] = TopologicalSorter()
    for n, child in enumerate(manifest):
        for name in child.after or ():
            if name not in place and not ids.is_item_id(name):
                raise invalid(f"child {child.ref!r} is after {name!r}, which is no ref and no row")
        graph.add(n, *(place[name] for name in child.after or () if name in place))
    try:
        graph.prepare()
    except CycleError as error:
        path = " -> ".join(manifest[n].ref for n in reversed(error.args[1]))
        raise Conflict("cycle", f"these children would wait for each other: {path}") from None
    ready: list[int] = []
    while graph.is_active():
        for n in graph.get_ready():
            heappush(ready, n)
        graph.done(n := heappop(ready))
        yield manifest[n]


def _addressed(tx: Tx, child: api.Child, request: Fanout, rig: str | None) -> api.Child:
    if child.parent or child.key:
        raise invalid("a child's parent and key come from the fan-out", "use --parent and --scope")
    if (name := child.destination or request.destination) is None:
        raise invalid("it has no destination", "give it one, or add --destination SEAT")
    seat = tx.roster.resolve(name, child.rig or rig, retired=True)
    return structs.replace(child, destination=seat.id, rig=child.rig or rig)


def _fingerprint(child: api.Child, family: str | None) -> str:
    """The same for the same meaning, whoever sends it, and from whichever time zone."""
    times = [time and time.timestamp() for time in (child.not_before, child.expires_at)]
    rest = structs.replace(child, rig=None, not_before=None, expires_at=None)
    return digest(to_builtins(rest), times, family)


def _edited(tx: Tx, before: Child, scope: str | None) -> Conflict:
    visible = tx.caller.parent in (None, linked(tx, before.item).parent)
    return Conflict(
        "key_conflict",
        f"it differs from {before.item if visible else 'the row'}, "
        f"which the scope {scope!r} already has under that ref",
        "nothing was opened; undo the edit, or give the child a new ref",
    )


def _open(tx: Tx, child: api.Child, parent: Item | None, queued: dict[str, Queued]) -> Item:
    after = [str(queued[name].id) if name in queued else name for name in child.after or ()]
    child = structs.replace(child, after=after)
    return opening.create_row(tx, children.inheriting(tx, child, parent) if parent else child)
