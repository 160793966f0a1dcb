"""Built-in views: one SQL file each, whose opening comment describes it."""

from difflib import get_close_matches
from functools import cache
from typing import Any

from rigctl.api.base import Page
from rigctl.api.view import ListViews, ShowView, View, ViewApi, ViewResult
from rigctl.errors import NotFound
from rigd.files import bundled
from rigd.model.times import moment
from rigd.queries.context import Context, handler, page


@cache
def built_in() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted(bundled("views").glob("*.sql"))}


def description(sql: str) -> str:
    return sql.partition("\n")[0].removeprefix("--").strip()


def cell(column: str, value: Any) -> Any:
    is_time = column == "at" or column.endswith("_at")
    return moment(value) if is_time and isinstance(value, int) else value


@handler(ViewApi.list)
async def list_views(cx: Context, request: ListViews) -> Page[View]:
    names = [name for name in built_in() if name > (request.cursor or "")]
    return page(names, request, lambda n: View(n, description(built_in()[n]), True), lambda n: [n])


@handler(ViewApi.show)
async def show(cx: Context, request: ShowView) -> ViewResult:
    name = request.name.lower()
    if name not in built_in():
        near = get_close_matches(name, built_in(), n=1)
        hint = f"rigctl view show {near[0]}" if near else "rigctl view list"
        raise NotFound("not_found", f"there is no view {request.name}", hint)
    params = {
        "rig": None if request.all_rigs else cx.rig,
        "seat": cx.caller.seat,
        "now": cx.store.now(),
    }
    sql = f"{built_in()[name]} LIMIT {request.limit + 1}"
    columns, rows = await cx.store.engine.read_named(sql, params)
    shown = [
        {column: cell(column, value) for column, value in zip(columns, row, strict=True)}
        for row in rows[: request.limit]
    ]
    return ViewResult(name, columns, shown, len(rows) > request.limit)
