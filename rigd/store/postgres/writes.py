"""A set of rows as one statement, whose parameters are its columns, as binary arrays.

PostgreSQL reads those far faster than JSON or literals. psycopg's own dumper of lists would take
longer than all the rules of a batch.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import batched
from operator import call
from struct import Struct
from typing import Any

from msgspec.structs import replace

from rigd.store.catalog import tables
from rigd.store.engine import Write
from rigd.store.postgres.pipeline import Statement

PIECE_BYTES = 4 << 20
FORMS = 12  # of one shape, as the server keeps a plan for each
UPDATED_ROWS = 64  # an update finds each row's values by searching the arrays
TEXT, BIGINT = 25, 20  # the types' ids
NULL = b"\xff\xff\xff\xff"
_header = Struct("!5i").pack  # dimensions, whether it may hold nulls, type, length, first index
_size = Struct("!i").pack
_int64 = Struct("!q").pack
_sized_int64 = Struct("!iq").pack

Column = tuple[Any, ...]
Packer = Callable[[Column], bytes | None]
Alike = tuple[bool, ...]  # for each column, whether all rows have the same value


def statements_for(writes: Sequence[Write]) -> Iterator[Statement]:
    """Each takes little memory at either end."""
    for write in writes:
        rows, step = write.rows, UPDATED_ROWS
        if write.verb != "update" or len(rows) <= step:
            statement = _statement(write)
            size = statement.size
            if size <= PIECE_BYTES or len(rows) == 1:
                yield statement
                continue
            del statement
            step = max(1, len(rows) * PIECE_BYTES // size // 2)
        pieces = map(list, batched(rows, step, strict=False))
        yield from statements_for([replace(write, rows=piece) for piece in pieces])


def _statement(write: Write) -> Statement:
    count, columns = len(write.rows), list(zip(*write.rows, strict=True))
    shape = _shape(write.verb, write.table, write.columns)
    sql, packers = shape.form(tuple([each.count(each[0]) == count for each in columns]), count)
    return Statement(sql, list(map(call, packers, columns, strict=True)), True)


def _text(alike: Column) -> bytes | None:
    return None if alike[0] is None else alike[0].encode()


def _integer(alike: Column) -> bytes | None:
    return None if alike[0] is None else _int64(alike[0])


def _texts(column: Column) -> bytes:
    parts = [_header(1, 1, TEXT, len(column), 1)]
    for value in column:
        if value is None:
            parts.append(NULL)
        else:
            text = value.encode()
            parts.append(_size(len(text)))
            parts.append(text)
    return b"".join(parts)


def _integers(column: Column) -> bytes:
    parts = [_header(1, 1, BIGINT, len(column), 1)]
    for value in column:
        parts.append(NULL if value is None else _sized_int64(8, value))
    return b"".join(parts)


# By whether a column is text, and whether its values are alike.
PACKERS: dict[tuple[bool, bool], Packer] = {
    (True, True): _text,
    (True, False): _texts,
    (False, True): _integer,
    (False, False): _integers,
}


class Shape:
    """Writes of one verb, table and columns. A column whose values are all alike is sent once."""

    def __init__(self, verb: str, table: str, columns: tuple[str, ...]) -> None:
        self._verb, self._table, self._columns = verb, table, columns
        [known] = (each.columns for each in tables() if each.name == table)
        texts = {column.name for column in known if column.is_text}
        self._texts = [column in texts for column in columns]
        self._forms: dict[Alike, tuple[str, list[Packer]]] = {}

    def form(self, alike: Alike, rows: int) -> tuple[str, list[Packer]]:
        """A statement, and what makes each of its parameters from a column."""
        if rows > 1 and (all(alike) or (len(self._forms) >= FORMS and alike not in self._forms)):
            alike = (False,) * len(alike)
        if alike not in self._forms:
            packers = [PACKERS[kind] for kind in zip(self._texts, alike, strict=True)]
            self._forms[alike] = self._sql(alike), packers
        return self._forms[alike]

    def _sql(self, alike: Alike) -> str:
        table, names = self._table, ", ".join(self._columns)
        given = [
            f"${n}::{'text' if is_text else 'bigint'}{'' if one else '[]'}"
            for n, (is_text, one) in enumerate(zip(self._texts, alike, strict=True), 1)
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
            fields = map("{} = {}".format, self._columns[:-1], own[:-1], strict=True)
            return f"UPDATE {table} SET {', '.join(fields)} {chosen}"
        sql = f"INSERT INTO {table} ({names}) SELECT {', '.join(values('unnest(%s)'))}"
        if self._verb == "upsert":
            fresh = ", ".join(f"{c} = excluded.{c}" for c in self._columns if c != "id")
            sql += f" ON CONFLICT (id) DO UPDATE SET {fresh}"
        return sql


_shape = lru_cache(maxsize=1024)(Shape)
