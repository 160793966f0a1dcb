"""What a child takes from its parent, and how far a fan-out token reaches."""

from typing import Any

from msgspec import json, structs

from rigctl.api.item import PRIORITIES
from rigctl.api.queue import Create
from rigctl.errors import Denied
from rigd.domain.lifecycle import linked, load
from rigd.model.caller import Caller
from rigd.model.item import Item
from rigd.store.tx import Tx


def out_of_scope(caller: Caller, what: str) -> Denied:
    return Denied("out_of_scope", f"a fan-out token for {caller.parent} may not {what}")


def require_reach(caller: Caller, item: Item) -> None:
    """A fan-out token sees only its parent's children."""
    if caller.parent and item.parent != caller.parent:
        raise out_of_scope(caller, "see a row that is not one of its children")


def parent_for(tx: Tx, given: str | None) -> Item | None:
    """The parent that a request names. For a fan-out token, that can only be the token's own."""
    parent = load(tx, given) if given else None
    if tx.caller.parent is None:
        return parent
    if parent and parent.id != tx.caller.parent:
        raise out_of_scope(tx.caller, "open the children of another row")
    return linked(tx, tx.caller.parent)


def inheriting[C: Create](tx: Tx, request: C, parent: Item) -> C:
    """The request, with whatever it leaves unsaid taken from its parent."""
    settings: dict[str, Any] = json.decode(parent.settings or "{}")
    merged = settings | (request.settings or {})
    if tx.caller.parent:
        if changed := [
            key for key in merged if key not in settings or merged[key] != settings[key]
        ]:
            raise out_of_scope(tx.caller, f"change a child's settings ({', '.join(changed)})")
        for id in request.after or ():
            require_reach(tx.caller, load(tx, id))
    tags = request.tags
    if tags is None:
        own = ("mission:",) * bool(request.mission) + ("slice:",) * bool(request.slice)
        tags = [tag for tag in json.decode(parent.tags or "[]") if not tag.startswith(own)]
    return structs.replace(
        request,
        parent=parent.id,
        tags=tags,
        priority=request.priority or PRIORITIES[parent.rank],
        tier=request.tier or (parent.tier if parent.tier in tx.config.deadlines else None),
        settings=merged or None,
    )


def confined(tx: Tx, request: Create) -> Create:
    """What a `queue.create` by a fan-out token comes to."""
    parent = parent_for(tx, request.parent)
    assert parent is not None
    return inheriting(tx, request, parent)
