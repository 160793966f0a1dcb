"""How views are shown."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from rigctl.api.base import Page
from rigctl.api.view import View, ViewApi, ViewResult
from rigctl.cli.commands import shows
from rigctl.cli.text import table


@shows(ViewApi.list)
def show_views(reply: Page[View]) -> None:
    table(("view", "shows"), ((view.name, view.description) for view in reply.items), "No views.")


def _value(column: str, value: Any) -> Any:
    if isinstance(value, str) and (column == "at" or column.endswith("_at")):
        with suppress(ValueError):
            return datetime.fromisoformat(value).astimezone()
    return value


@shows(ViewApi.show)
def show_view(reply: ViewResult) -> None:
    rows = ([_value(column, row[column]) for column in reply.columns] for row in reply.rows)
    table([column.removesuffix("_at") for column in reply.columns], rows, "No rows.")
