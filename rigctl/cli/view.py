"""How views are shown: as a table, JSON or CSV, once or as they change."""

import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
lazy import csv

import click
from msgspec import json

from rigctl.api.base import Page
from rigctl.api.view import (
    Defined,
    Login,
    ShowView,
    View,
    ViewApi,
    ViewReply,
    ViewResult,
    WatchView,
    each_result,
)
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.following import follow
from rigctl.cli.text import clean, local, say, table, warn

CLEAR = "\x1b[H\x1b[2J"
# What starts a formula. Some spreadsheets take the full-width signs too, or skip blanks first.
FORMULA = tuple("=+-@＝＋－＠")


def _about(view: View) -> str:
    params = " ".join(f"{name}={value or '?'}" for name, value in view.params.items())
    notes = params and f"[{params}]", view.notify and f"[wakes {view.notify}]"
    return " ".join(filter(None, (view.description, *notes)))


@shows(ViewApi.list)
def show_views(reply: Page[View]) -> None:
    rows = ((view.name, view.author or "built in", _about(view)) for view in reply.items)
    table(("view", "author", "shows"), rows, "No views.")


@shows(ViewApi.register)
def show_registered(reply: ViewReply) -> None:
    view = reply.view
    wakes = f", and wakes {view.notify} for each new id" if view.notify else ""
    say(f"{view.name} is registered{wakes}: rigctl view show {view.name}")


@shows(ViewApi.remove)
def show_removed(reply: ViewReply) -> None:
    say(f"{reply.view.name} is removed")


@shows(ViewApi.definition)
def show_definition(reply: Defined) -> None:
    say(reply.definition.rstrip("\n"))


@shows(ViewApi.setup_login)
def show_login(reply: Login) -> None:
    if reply.role:
        say(f"Custom views now run as {reply.role}. Its URL is saved in {reply.config}.")
    else:
        say("The store is on SQLite, where custom views need no login.")


def _value(column: str, value: Any) -> Any:
    if isinstance(value, str) and (column == "at" or column.endswith("_at")):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(value).astimezone()
    return value


@shows(ViewApi.show)
def show_view(reply: ViewResult) -> None:
    rows = ([_value(column, row[column]) for column in reply.columns] for row in reply.rows)
    table([column.removesuffix("_at") for column in reply.columns], rows, "No rows.")


def _csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run gets an apostrophe before it. Numbers stay numbers."""
    if isinstance(value, list):
        value = json.encode(value).decode()
    if not isinstance(value, str):
        return value
    text = clean(value) if sys.stdout.isatty() else value
    return f"'{text}" if text.lstrip().startswith(FORMULA) else text


def show_csv(reply: ViewResult) -> None:
    # All text is quoted, as some spreadsheets also split at a semicolon or a tab that is not.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_csv_cell, reply.columns))
    writer.writerows([_csv_cell(row[column]) for column in reply.columns] for row in reply.rows)
    if reply.truncated:
        warn("There is more: raise --limit.")


@runs(
    ViewApi.show,
    click.Option(
        ["--format"],
        type=click.Choice(["table", "json", "csv"], case_sensitive=False),
        help="How to print the rows.",
    ),
    click.Option(["--watch"], is_flag=True, help="Print them again whenever they change."),
)
def show(cli: Cli, fields: dict[str, Any], format: str | None, watch: bool) -> None:
    if cli.json and format not in (None, "json"):
        raise click.UsageError(f"give --json or --format {format}, not both")
    cli.json = cli.json or format == "json"

    def print_result(result: ViewResult) -> None:
        if format == "csv":
            show_csv(result)
        else:
            cli.show(ViewApi.show, result)

    def print_change(result: ViewResult) -> None:
        if not (cli.json or cli.quiet or format == "csv"):
            sys.stdout.write(CLEAR if sys.stdout.isatty() else "")
            say(f"{result.view} at {local(datetime.now(UTC))}")
        print_result(result)

    if watch:
        follow(cli, ViewApi.watch_, WatchView(**fields), each_result, print_change)
    else:
        print_result(cli.call(ViewApi.show, ShowView(**fields)))
