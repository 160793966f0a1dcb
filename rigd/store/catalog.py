"""The store's tables, learned from the schema itself, so that a new table needs no mention here."""

import sqlite3
from contextlib import closing
from functools import cache

from msgspec import Struct

from rigd.store import migrations


class Column(Struct):
    name: str
    is_text: bool
    required: bool


class Table(Struct):
    name: str
    columns: list[Column]
    key: list[str]
    sqlite_triggers: dict[str, str]  # their names and definitions

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)


@cache
def tables() -> list[Table]:
    """Every table of either engine, by name."""
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(migrations.script("sqlite", 0))
        names = model.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
        return [_table(model, name) for (name,) in names.fetchall()]


def _table(model: sqlite3.Connection, name: str) -> Table:
    info = 'SELECT name, type, "notnull", pk FROM pragma_table_info(?)'
    found = model.execute(info, [name]).fetchall()
    columns = [Column(column, kind == "TEXT", bool(must or pk)) for column, kind, must, pk in found]
    key = [row[0] for row in sorted(found, key=lambda row: row[3]) if row[3]]
    assert key, f"{name} needs a primary key"
    triggers = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    return Table(name, columns, key, dict(model.execute(triggers, [name])))
