"""Running views. A built-in one is an SQL file, and a custom one is run in a sandbox."""

import asyncio
import math
import re
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from hashlib import blake2b
from typing import Any

from msgspec import json, structs

from rigctl.api.base import Page
from rigctl.api.view import (
    Defined,
    ListViews,
    RegisterView,
    ShowDefinition,
    ShowView,
    View,
    ViewApi,
    ViewChange,
    ViewReply,
    ViewResult,
    WatchView,
)
from rigctl.durations import milliseconds
from rigctl.errors import Conflict, Invalid, NotFound, invalid
from rigd.domain import views
from rigd.files import bundled
from rigd.model.roster import WORD
from rigd.model.times import moment
from rigd.model.view import CustomView, view_id
from rigd.queries import triggers
from rigd.queries.context import Context, countdown, handler, page
from rigd.queries.sandbox import Runner, arguments, require_values
from rigd.store.hub import EVENTS

LAST_MOMENT = 253_402_300_799_000  # the end of the year 9999
# The fields of a custom view, without the long one that only its trigger needs.
DESCRIBED = ", ".join(CustomView.__struct_fields__[:-1])


@cache
def built_in() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted(bundled("views").glob("*.sql"))}


def _bundled(name: str) -> CustomView:
    return CustomView(view_id(name), name, definition=built_in()[name])


async def _custom(cx: Context, where: str, **params: Any) -> list[CustomView]:
    rows = await cx.store.rows(f"SELECT {DESCRIBED} FROM custom_view WHERE {where}", **params)
    return [CustomView(*row) for row in rows]


async def _named(cx: Context, name: str) -> CustomView:
    if name.lower() in built_in():
        return _bundled(name.lower())
    for view in await _custom(cx, "id = :id", id=view_id(name)):
        return view
    custom = [name for (name,) in await cx.store.rows("SELECT name FROM custom_view")]
    near = get_close_matches(name.lower(), [*built_in(), *custom], n=1)
    hint = f"rigctl view show {near[0]}" if near else "rigctl view list"
    raise NotFound("not_found", f"there is no view {name}", hint)


def cell(column: str, value: Any) -> Any:
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no such number
    if column in ("options", "tags") and isinstance(value, str):
        with suppress(ValueError, RecursionError):  # the store keeps these lists as JSON
            return json.decode(value, type=list[str])
    is_time = column == "at" or column.endswith("_at")
    if is_time and isinstance(value, int | float) and 0 <= value <= LAST_MOMENT:
        return moment(round(value))
    return value


def _distinct(columns: list[str]) -> list[str]:
    """A row is an object, in which a second column of the same name would hide the first."""
    names: dict[str, None] = {}
    for column in columns:
        name, count = column, 1
        while name in names or (count > 1 and name in columns):
            count += 1
            name = f"{column}_{count}"
        names[name] = None
    return list(names)


@handler(ViewApi.list)
async def list_views(cx: Context, request: ListViews) -> Page[View]:
    after = request.cursor or ""
    where = "name > :after ORDER BY name LIMIT :limit"
    found = await _custom(cx, where, after=after, limit=request.limit + 1)
    found += [_bundled(name) for name in built_in() if name > after]
    return page(sorted(found, key=lambda view: view.name), request, views.shown, lambda v: [v.name])


@handler(ViewApi.definition)
async def definition(cx: Context, request: ShowDefinition) -> Defined:
    view = await _named(cx, request.name)
    return Defined(views.shown(view), view.definition)


@handler(ViewApi.show)
async def show(cx: Context, request: ShowView | WatchView) -> ViewResult:
    view, most = await _named(cx, request.name), request.limit
    rig = None if request.all_rigs else cx.rig
    params = require_values(arguments(view, request.param, rig, cx.caller.seat, cx.store.now()))
    if view.author:
        columns, rows = await cx.service.part(Runner).run(view.definition, params, most + 1)
    else:
        sql = f"{view.definition} LIMIT {most + 1}"
        columns, rows = await cx.store.engine.read_named(sql, params)
    names = _distinct(columns)
    shown = [
        dict(zip(names, map(cell, columns, row, strict=True), strict=True)) for row in rows[:most]
    ]
    return ViewResult(view.name, names, shown, len(rows) > most)


@handler(ViewApi.watch_)
async def watch(cx: Context, request: WatchView) -> ViewChange:
    left = countdown(milliseconds(request.patience, "timeout", allow_zero=True))
    rested = request.cursor is None
    with cx.store.hub.listen(EVENTS) as bell:
        while True:
            began, last = asyncio.get_running_loop().time(), left() <= 0
            result = await show(cx, request)
            cursor = blake2b(json.encode(result), digest_size=12).hexdigest()
            changed = cursor != request.cursor
            if not (changed and rested):  # a view that always differs must not run without pause
                await triggers.rest(began, min(left(), triggers.LONGEST_REST))
            if changed or last:
                return ViewChange(result if changed else None, cursor)
            rested = True
            await bell.wait(min(left(), cx.config.pulse_ms / 1000))


@handler(ViewApi.register)
async def register(cx: Context, request: RegisterView) -> ViewReply:
    name = request.name.lower()
    if not re.fullmatch(WORD, name):
        hint = "use up to 64 letters, digits, dots, dashes and underscores"
        raise invalid(f"{request.name!r} cannot be a view's name", hint)
    if name in built_in():
        raise Conflict("view_exists", f"{name} is a built-in view", "choose another name")
    defaults = json.encode(views.assignments(request.definition, request.param)).decode()
    view = CustomView(view_id(name), name, definition=request.definition, defaults=defaults)
    params = arguments(view, None, cx.rig, cx.caller.seat, cx.store.now())
    await cx.service.part(Runner).check(view.definition, params)
    if request.notify:
        seat = cx.roster.resolve(request.notify, cx.rig)
        rig = views.rig_for(request, seat, cx.caller)
        trial = structs.replace(view, notify=seat.id, notify_rig=rig)
        try:
            await triggers.current_ids(cx.service, trial)
        except Invalid as error:
            if error.code == "invalid_sql" and "found.id" in error.message:
                raise invalid("--notify needs a column named id", "name one with AS id") from None
            raise
    reply = await cx.apply(ViewApi.register, request)
    await triggers.evaluate(cx.service, view.id)  # what is there now is not news
    return reply
