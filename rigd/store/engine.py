"""What a database must do for the store: lock, execute, commit, notify and explain its errors.

SQL is written once for all engines. Parameters are `:name`, and `each(:name)` is a table of a
list parameter's entries, with one column, `value`. Engines raise `Unavailable` for trouble that
a retry may cure.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol

from msgspec import Struct

from rigctl.errors import Unavailable
from rigd.model.head import Head

Row = tuple[Any, ...]
Params = Mapping[str, Any]
Query = tuple[str, Params]
Read = Callable[[str, Params], Awaitable[list[Row]]]
# Given other daemons' topics, or None if some may have been missed.
Hear = Callable[[Collection[str] | None], None]
# Given whether an offer was committed, or the error that says that nobody can tell.
Landed = Callable[[bool | Unavailable], None]

SOONER = "sooner"  # the topic of another daemon's commit that brought the next due time closer


class Write(Struct):
    """One change to a set of rows. `update` and `delete` find them by `id`, the last column."""

    verb: Literal["delete", "insert", "upsert", "update"]
    table: str
    columns: tuple[str, ...]
    rows: list[Row]


class Commit(Struct):
    found: Head  # as the batch found it
    head: Head  # and as it leaves it
    writes: list[Write]
    topics: Collection[str]  # for other daemons on the same database to wake their waiters


class Offer(Struct):
    """A commit that was decided without the lock. It holds if the head is as the commit found it,
    the `empty` queries give no rows, and `now` has only just passed.
    """

    commit: Commit
    empty: Sequence[Query]
    now: int | None
    begun: float  # by `perf_counter`, when deciding began


class Locked(Struct):
    head: Head
    now: int | None  # the database's time, where daemons share one
    results: list[list[Row]]
    alone: bool = True  # whether no other daemon was running when this one started


class Session(Protocol):
    """The one writing connection. Its calls block."""

    def lock(self, reads: Sequence[Query]) -> Locked:
        """Begin, take the write lock, then run `reads`."""

    def rows(self, sql: str, params: Params) -> list[Row]:
        """Run one statement; no rows if it is not a query."""

    def write(self, writes: Sequence[Write]) -> None: ...


class Offers(Protocol):
    open: bool  # whether one may be made now
    overlap: bool  # whether it pays to make one before the last has landed

    def make(self, offer: Offer, landed: Landed) -> None:
        """Commit it if it holds, and the offers in flight before it are committed too.

        They land later, in order. None may be in flight at a call of `transact`.
        """


class Engine(Protocol):
    dialect: str
    shared: bool  # whether other daemons may write too
    offers: Offers | None  # for an engine whose lock is a round trip away
    description: str  # safe to show: no password

    async def open(self, hear: Hear) -> None:
        """Connect and migrate."""

    async def close(self) -> None: ...

    async def transact(self, decide: Callable[[Session], Commit | None], *, heavy: bool) -> None:
        """Call `decide`, then write and commit what it returns. On None or an error, roll back.

        A `heavy` call may take long, and must not run on the event loop.
        """

    async def read(self, sql: str, params: Params) -> list[Row]:
        """Query committed state on a read-only connection."""

    async def read_named(self, sql: str, params: Params) -> tuple[list[str], list[Row]]:
        """Like `read`, with the columns' names."""

    def snapshot(self) -> AbstractAsyncContextManager[Read]:
        """A way to `read` one unchanging state, on a connection of its own."""
