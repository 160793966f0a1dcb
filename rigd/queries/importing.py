"""Filling an empty store from an export, in one transaction."""

from collections.abc import Iterator
from typing import IO

from msgspec import structs

from rigctl.errors import Conflict
from rigd.domain.rules import ON_ABSENCE
from rigd.model.head import Head
from rigd.store import export
from rigd.store.catalog import Table, tables
from rigd.store.engine import Engine, Row
from rigd.store.tx import Tx


def require_empty(head: Head, engine: Engine) -> None:
    if head.seq > 1:  # every store starts with one event, which adds human@host
        raise Conflict(
            "store_not_empty",
            f"the store {engine.description} has data, so nothing was imported",
            "import into a new database or a new RIG_HOME; a daemon that is running keeps its "
            "store until: rigctl daemon stop",
        )


class Import:
    """One import. Its work is done off the event loop, which reads its progress."""

    def __init__(self, engine: Engine, file: IO[bytes], name: str) -> None:
        self._engine = engine
        self._file = file
        self._name = name
        self.step = "Checking"
        self.done = self.total = 0
        self.abandoned = False

    def check(self) -> None:
        for _ in self._pages():
            pass

    def load(self, tx: Tx) -> Head:
        """Returns the head of the store that was exported."""
        require_empty(tx.head, self._engine)
        self.step = "Loading"
        for table in tables():
            if table.name != "head":
                self._empty(tx, table)
        for table, rows in self._pages():
            if table.name == "head":
                head = Head(*rows[0][1:])
                continue
            names = table.names
            for row in rows:
                tx.append(table.name, names, row)
            tx.forget()  # which writes the page
        if self._engine.dialect == "postgres":
            tx.execute(f"ANALYZE {', '.join(table.name for table in tables())}")
        # Other daemons drop their caches when `commits` moves, so it must not go back.
        tx.head = structs.replace(head, commits=max(head.commits, tx.head.commits))
        tx.forget()
        for forgive in ON_ABSENCE:  # no holder could show life while the store was a file
            forgive(tx, tx.now - head.alive_at)
        return head

    def _pages(self) -> Iterator[tuple[Table, list[Row]]]:
        reader = export.Reader(self._file, self._name)
        self.done, self.total = 0, reader.header.rows
        for table, rows in reader.pages():
            if self.abandoned:
                raise Conflict("interrupted", "the caller left, so nothing was imported")
            yield table, rows
            self.done += len(rows)

    def _empty(self, tx: Tx, table: Table) -> None:
        """The triggers that keep history are lifted for this one statement."""
        lift = [f"DROP TRIGGER {name}" for name in table.sqlite_triggers]
        restore = list(table.sqlite_triggers.values())
        if lift and self._engine.dialect == "postgres":
            lift = [f"ALTER TABLE {table.name} DISABLE TRIGGER USER"]
            restore = [f"ALTER TABLE {table.name} ENABLE TRIGGER USER"]
        for statement in (*lift, f"DELETE FROM {table.name}", *restore):
            tx.execute(statement)
