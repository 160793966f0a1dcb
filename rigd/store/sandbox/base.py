"""What a sandbox promises, on either engine."""

from typing import Protocol

from rigctl.errors import Invalid, TooLarge, too_large
from rigd.store.engine import Params, Row

# All that a custom view can read. Whatever is not named here is out of its reach.
RELATIONS = (
    *("items", "transitions", "seats", "watchdogs", "stream", "mail"),
    *("pools", "costs", "cost_totals"),
)

SECONDS = 2
RESULT_BYTES = 8 << 20
MEMORY_BYTES = 256 << 20
EXPLANATION = 500  # characters of the database's complaint, which may quote any value

Table = tuple[list[str], list[Row]]


class Sandbox(Protocol):
    async def check(self, sql: str, params: Params) -> None:
        """Have the database compile a statement, without running it."""

    async def run(self, sql: str, params: Params, rows: int) -> Table:
        """The columns, and at most this many rows, of a statement that has passed `check`."""


def broken(explanation: str) -> Invalid:
    return Invalid(
        "invalid_sql",
        f"the database says: {explanation[:EXPLANATION]}",
        f"a view is one SELECT over {', '.join(RELATIONS)}",
    )


def too_slow() -> Invalid:
    return Invalid(
        "view_timeout",
        f"the view was stopped after {SECONDS} s",
        "narrow it, such as with closed_at IS NULL, and see that any recursion ends",
    )


def too_big() -> TooLarge:
    hint = "select fewer rows, or cut long text with substr()"
    return too_large("the view's result", RESULT_BYTES, hint=hint)


def too_hungry() -> TooLarge:
    return too_large("the view's memory", MEMORY_BYTES, hint="sort and group fewer rows")
