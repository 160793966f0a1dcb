"""The writing connection. Statements wait until a result is needed, then travel together.

So a batch costs two round trips: one to lock and read, and one to write and commit.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from msgspec import json
from psycopg.adapt import Transformer

from rigd.model import head
from rigd.store import migrations
from rigd.store.engine import Locked, Params, Query, Row, Write
from rigd.store.postgres import dialect
from rigd.store.postgres.database import Database

PREPARED = 500
MESSAGE_BYTES = 16 << 20
# Plans are made once, perhaps while tables are empty, so they must not depend on a table's size.
SETTINGS = """
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET idle_in_transaction_session_timeout = '5s';
SET lock_timeout = '20s';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off';
"""
# The subquery makes the clock be read after the wait for the lock.
LOCK = f"""
SELECT *, (extract(epoch FROM clock_timestamp()) * 1000)::bigint
FROM (SELECT {head.COLUMNS} FROM head FOR UPDATE) AS locked
"""
COLUMN_TYPES = """
SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
WHERE attrelid = CAST(:name AS regclass) AND attnum > 0
"""


class PostgresSession:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connect()

    def _connect(self) -> None:
        self.connection = self._database.connect(SETTINGS)
        self._cursor = self.connection.cursor()
        self._literal = Transformer(self.connection).as_literal
        self._prepared: dict[str, bytes] = {}
        self._writes: dict[tuple[str, str, tuple[str, ...]], str] = {}
        self._waiting: list[bytes] = []
        self._failure: BaseException | None = None

    def migrate(self) -> None:
        self.rows("BEGIN; SELECT pg_advisory_xact_lock(hashtext('rigd migration'))", {})
        found = 0
        if self.rows("SELECT to_regclass('store_format') IS NOT NULL", {}) == [(1,)]:
            [(found,)] = self.rows("SELECT version FROM store_format", {})
        if script := migrations.script("postgres", found):
            mark = f"CREATE OR REPLACE VIEW store_format AS SELECT {migrations.latest()} AS version"
            self._waiting += [dialect.schema(script).encode(), mark.encode()]
        self.commit()

    def lock(self, reads: Sequence[Query]) -> Locked:
        try:
            return self._lock(reads)
        except psycopg.OperationalError:
            if not self.connection.closed:
                raise
        self._connect()  # nothing was decided yet, so it is safe to begin again
        return self._lock(reads)

    def _lock(self, reads: Sequence[Query]) -> Locked:
        self._waiting.append(b"BEGIN")
        self._queue(LOCK, ())
        for read in reads:
            self._queue(*dialect.bind(*read))
        [(*counters, now)], *results = self._send()
        return Locked(head.Head(*counters), now, results)

    def rows(self, sql: str, params: Params) -> list[Row]:
        text, values = dialect.bind(sql, params)
        if values:
            self._queue(text, values)
        else:
            self._waiting.append(text.encode())
        if sql.startswith(("SAVEPOINT", "RELEASE", "ROLLBACK TO")):
            return []
        results = self._send()
        return results[-1] if self._cursor.description else []

    def write(self, writes: Sequence[Write]) -> None:
        for write in writes:
            shape = write.verb, write.table, write.columns
            if shape not in self._writes:
                types = dict(self.rows(COLUMN_TYPES, {"name": write.table}))
                self._writes[shape] = dialect.write(*shape, types)
            for piece in _pieces(write.rows):
                self._queue(self._writes[shape], [piece.decode()])
                if len(piece) > MESSAGE_BYTES // 4:
                    self._send()

    def commit(self) -> None:
        self._waiting.append(b"COMMIT")
        self._send()

    def reset(self) -> None:
        """Roll back whatever is open, and be ready for the next batch."""
        unsure = self._failure or self._waiting  # of which statements the server has prepared
        self._waiting, self._failure = [], None
        if self.connection.closed:
            return
        try:
            self.connection.rollback()
            if unsure or len(self._prepared) > PREPARED:
                self._prepared.clear()
                self.connection.execute("DEALLOCATE ALL")
        except psycopg.Error:
            self.connection.close()

    def _queue(self, sql: str, values: Sequence[Any]) -> None:
        name = self._prepared.get(sql)
        if name is None:
            name = self._prepared[sql] = b"s%d" % len(self._prepared)
            self._waiting.append(b"PREPARE %b AS %b" % (name, sql.encode()))
        arguments = b"(%b)" % b",".join(map(self._literal, values)) if values else b""
        self._waiting.append(b"EXECUTE %b%b" % (name, arguments))

    def _send(self) -> list[list[Row]]:
        """Run what is waiting. Returns the rows of each statement that is a query."""
        if self._failure:  # it may have cost an earlier job its writes, so the batch is over
            raise self._failure
        message, self._waiting = b"\n;".join(self._waiting), []
        cursor, results = self._cursor, []
        try:
            cursor.execute(message)
        except psycopg.Error as error:
            self._failure = error
            raise
        while True:
            if cursor.pgresult and cursor.pgresult.nfields:
                results.append(cursor.fetchall())
            if not cursor.nextset():
                return results


def _pieces(rows: list[Row]) -> Iterator[bytes]:
    """Rows as JSON, in pieces well under the size that `jsonb` allows."""
    encoded = json.encode(rows)
    if len(encoded) <= MESSAGE_BYTES or len(rows) == 1:
        yield encoded
        return
    step = max(1, len(rows) * MESSAGE_BYTES // len(encoded) // 2)
    del encoded
    for start in range(0, len(rows), step):
        yield from _pieces(rows[start : start + step])
