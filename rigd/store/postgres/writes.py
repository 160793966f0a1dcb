"""A set of rows as one statement, whose parameters are its columns, as binary arrays.

PostgreSQL reads those far faster than JSON or literals. psycopg's own dumper of lists would take
longer than all the rules of a batch.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from struct import Struct
from typing import Any

from rigd.store.catalog import tables
from rigd.store.engine import Row, Write
from rigd.store.postgres.pipeline import Statement

PIECE_BYTES = 4 << 20
FORMS = 12  # of one shape, as the server keeps a plan for each
UPDATED_ROWS = 64  # an update finds each row's values by searching the arrays
TEXT, BIGINT = 25, 20  # the types' ids
NULL = b"\xff\xff\xff\xff"
_header = Struct("!5i").pack  # dimensions, whether it may hold nulls, type, length, first index
_size = Struct("!i").pack
_integer = Struct("!q").pack
_sized_integer = Struct("!iq").pack

Alike = tuple[bool, ...]  # for each column, whether all rows have the same value


def statements_for(writes: Sequence[Write]) -> Iterator[Statement]:
    """Each takes little memory at either end."""
    for write in writes:
        yield from _pieces(write, write.rows)


def _pieces(write: Write, rows: list[Row]) -> Iterator[Statement]:
    step = UPDATED_ROWS
    if write.verb != "update" or len(rows) <= step:
        statement = _statement(write, rows)
        size = statement.size
        if size <= PIECE_BYTES or len(rows) == 1:
            yield statement
            return
        del statement
        step = max(1, len(rows) * PIECE_BYTES // size // 2)
    for start in range(0, len(rows), step):
        yield from _pieces(write, rows[start : start + step])


def _statement(write: Write, rows: list[Row]) -> Statement:
    count, columns = len(rows), list(zip(*rows, strict=True))
    shape = _shape(write.verb, write.table, write.columns)
    sql, alike = shape.form(tuple([each.count(each[0]) == count for each in columns]), count)
    values: list[bytes | None] = []
    for column, is_text, is_alike in zip(columns, shape.texts, alike, strict=True):
        if not is_alike:
            values.append(_array(column, is_text))
        elif (value := column[0]) is None:
            values.append(None)
        else:
            values.append(value.encode() if is_text else _integer(value))
    return Statement(sql, values, binary=True)


def _array(values: tuple[Any, ...], is_text: bool) -> bytes:
    if is_text:
        parts = [NULL if v is None else _size(len(text := v.encode())) + text for v in values]
    else:
        parts = [NULL if v is None else _sized_integer(8, v) for v in values]
    return _header(1, 1, TEXT if is_text else BIGINT, len(values), 1) + b"".join(parts)


class Shape:
    """Writes of one verb, table and columns. A column whose values are all alike is sent once."""

    def __init__(self, verb: str, table: str, columns: tuple[str, ...]) -> None:
        self._verb, self._table, self._columns = verb, table, columns
        [known] = (each.columns for each in tables() if each.name == table)
        texts = {column.name for column in known if column.is_text}
        self.texts = [column in texts for column in columns]
        self._forms: dict[Alike, tuple[str, Alike]] = {}

    def form(self, alike: Alike, rows: int) -> tuple[str, Alike]:
        """A statement, and the columns that it takes as one value."""
        if rows > 1 and (all(alike) or (len(self._forms) >= FORMS and alike not in self._forms)):
            alike = (False,) * len(alike)
        if alike not in self._forms:
            self._forms[alike] = self._sql(alike), alike
        return self._forms[alike]

    def _sql(self, alike: Alike) -> str:
        table, names = self._table, ", ".join(self._columns)
        given = [
            f"${n}::{'text' if is_text else 'bigint'}{'' if one else '[]'}"
            for n, (is_text, one) in enumerate(zip(self.texts, alike, strict=True), 1)
        ]

        def values(of_array: str) -> list[str]:
            return [
                each if one else of_array % each for each, one in zip(given, alike, strict=True)
            ]

        chosen = f"WHERE id = {values('ANY (%s)')[-1]}"
        if self._verb == "delete":
            return f"DELETE FROM {table} {chosen}"
        if self._verb == "update":
            # Not a join, which is planned as a scan of a table that was small when last analysed.
            own = values(f"(%s)[array_position({given[-1]}, id)]")
            fields = map("{} = {}".format, self._columns[:-1], own)
            return f"UPDATE {table} SET {', '.join(fields)} {chosen}"
        sql = f"INSERT INTO {table} ({names}) SELECT {', '.join(values('unnest(%s)'))}"
        if self._verb == "upsert":
            fresh = ", ".join(f"{c} = excluded.{c}" for c in self._columns if c != "id")
            sql += f" ON CONFLICT (id) DO UPDATE SET {fresh}"
        return sql


_shape = lru_cache(maxsize=1024)(Shape)
