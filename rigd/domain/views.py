"""Custom views: who may change one, and telling a seat of what is new in one."""

import re
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

from msgspec import json

from rigctl.api.view import RegisterView, RemoveView, View, ViewApi, ViewReply
from rigctl.errors import Denied, NotFound, invalid
from rigd.domain import notices
from rigd.domain.rules import rule
from rigd.model.caller import Caller
from rigd.model.seat import HUMAN, Notice, Seat
from rigd.model.view import NO_BASELINE, CustomView, view_id
from rigd.store.sandbox import statement
from rigd.store.tx import Fields, Tx

TOPIC = "views"  # a custom view was registered or removed
GIVEN = ("rig", "seat", "now")  # the parameters that every view gets
NAMED_IN_NOTICE = 5
# Other values may be free text, of which a notice must keep no copy that a redaction would miss.
AN_ID = re.compile(r"[a-z]+-[0-9]{14}-[0-9a-f]{8}")


def description(sql: str) -> str:
    first = sql.lstrip().partition("\n")[0]
    return notices.clip(first.removeprefix("--"), 200) if first.startswith("--") else ""


@lru_cache(maxsize=64)
def _parameters(sql: str) -> list[str]:
    return [name for name in statement.parameters(sql) if name not in GIVEN]


def assignments(sql: str, given: Sequence[str] | None) -> dict[str, str]:
    """The values that `--param NAME=VALUE` gives to a view's own parameters."""
    values = {}
    for text in given or ():
        name, equals, values[name] = text.partition("=")
        if not equals:
            raise invalid(f"param: {text!r} has no value", "write it as NAME=VALUE")
        if name in GIVEN:
            raise invalid(f"param: :{name} is set by rigd", "use --rig or --as")
        if name not in _parameters(sql):
            own = ", ".join(_parameters(sql)) or "none"
            raise invalid(f"param: the view has no :{name}", f"its parameters: {own}")
    return values


def shown(view: CustomView) -> View:
    """A built-in view is one that has no author."""
    params = dict.fromkeys(_parameters(view.definition)) | json.decode(view.defaults or "{}")
    about = description(view.definition)
    return View(view.name, about, not view.author, params, view.author or None, view.notify)


def _require_author(tx: Tx, view: CustomView) -> None:
    if not (tx.caller.controller or tx.caller.seat == tx.roster.heir(view.author).id):
        raise Denied("denied", f"only {view.author} or a person may change the view {view.name}")


def rig_for(request: RegisterView, notified: Seat, caller: Caller) -> str | None:
    """The `:rig` of a view when it is run to notify a seat."""
    return request.rig or (caller.rig if notified.id == HUMAN else notified.rig)


@rule(ViewApi.register)
def register(tx: Tx, request: RegisterView) -> ViewReply:
    """Its handler has had the database check the definition."""
    rig = request.rig or tx.caller.rig
    seat = tx.roster.resolve(request.notify, rig) if request.notify else None
    if seat and seat.kind == "pool":
        raise invalid(f"{seat.id} is a pool, which cannot be notified")
    fields: Fields = {
        "name": request.name.lower(),
        "definition": request.definition,
        "defaults": json.encode(assignments(request.definition, request.param)).decode(),
        "notify": seat and seat.id,
        "notify_rig": seat and rig_for(request, seat, tx.caller),
    }
    id = view_id(request.name)
    view = tx.get(CustomView, id)
    if view is None:
        fields |= {"author": tx.caller.seat, "updated_at": tx.now}
        view = tx.add(CustomView, id, "registered", fields)
    else:
        _require_author(tx, view)
        if all(getattr(view, name) == value for name, value in fields.items()):
            return ViewReply(shown(view))
        tx.change(view, "replaced", fields | {"updated_at": tx.now})
    tx.touch(view, seen=NO_BASELINE, failing=0)
    tx.wake(TOPIC)
    return ViewReply(shown(view))


@rule(ViewApi.remove)
def remove(tx: Tx, request: RemoveView) -> ViewReply:
    view = tx.get(CustomView, view_id(request.name))
    if view is None:
        raise NotFound("not_found", f"there is no custom view {request.name}", "rigctl view list")
    _require_author(tx, view)
    tx.remove(view, "removed")
    tx.wake(TOPIC)
    return ViewReply(shown(view))


def digests(ids: Sequence[object]) -> dict[str, str]:
    """The values of a view's id column, by their digests."""
    texts = (str(id) for id in ids if id is not None)
    return {blake2b(text.encode(), digest_size=8).hexdigest(): text for text in texts}


def as_seen(found: dict[str, str]) -> str:
    return json.encode(sorted(found)).decode()


def _as_it_was(tx: Tx, before: CustomView) -> CustomView | None:
    """The view, unless it was replaced or removed since `before` was read."""
    view = tx.get(CustomView, before.id)
    fields = "definition", "defaults", "notify", "notify_rig"
    same = view and all(getattr(view, name) == getattr(before, name) for name in fields)
    return view if same else None


def observe(before: CustomView, found: dict[str, str], tx: Tx) -> bool:
    """Store a view's ids and tell its seat of new ones. False if it must be run again."""
    view = _as_it_was(tx, before)
    if view is None or view.seen != before.seen:  # another daemon may have run it meanwhile
        return False
    known = found if view.seen == NO_BASELINE else set(json.decode(view.seen or "[]"))
    new = [text for digest, text in found.items() if digest not in known]
    tx.touch(view, seen=as_seen(found), failing=0)
    if new:
        seat = tx.roster.heir(str(view.notify)).id
        earlier = tx.get(Notice, notices.notice_id(view.id, seat, "new"))
        count = len(new) + (view.unheard if earlier and not earlier.delivered_at else 0)
        named = [text[-8:] for text in new if AN_ID.fullmatch(text)][:NAMED_IN_NOTICE]
        which = f" ({', '.join(named)}{', …' * (count > len(named))})" if named else ""
        text = f"The view {view.name} has {count} new{which}. Next: rigctl view show {view.name}"
        notices.post(tx, seat, "view", view.id, text, action=False, slot="new")
        tx.touch(view, unheard=count)
    return True


def report_failure(before: CustomView, code: str, tx: Tx) -> None:
    """A trigger that cannot run must not look like one with nothing to say."""
    if (view := _as_it_was(tx, before)) and not view.failing:
        tx.touch(view, failing=1)
        text = f"The view {view.name} fails ({code}), so it may wake nobody."
        text += f" Next: rigctl view show {view.name}"
        for seat in {view.author, str(view.notify)}:
            notices.post(tx, seat, "view-failed", view.id, text, action=False, slot="failed")
