"""The writing connection. Statements wait until a result is needed, then travel together.

So a batch costs two round trips: one to lock and read, and one to write and commit.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.adapt import Transformer

from rigd.model import head
from rigd.store import migrations
from rigd.store.engine import Locked, Params, Query, Row, Write
from rigd.store.postgres import dialect
from rigd.store.postgres.database import Database

log = logging.getLogger(__name__)

PREPARED = 500
LOCK_TRIES = 3
MESSAGE_BYTES = 4 << 20
# Plans are made once, perhaps while tables are empty, so they must not depend on a table's size.
SETTINGS = """
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET idle_in_transaction_session_timeout = '5s';
SET lock_timeout = '6s';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off';
"""
# The subquery makes the clock be read after the wait for the lock.
LOCK = f"""
SELECT *, (extract(epoch FROM clock_timestamp()) * 1000)::bigint, pg_current_xact_id()::text
FROM (SELECT {head.COLUMNS} FROM head FOR UPDATE) AS locked
"""
# The server's own timeout covers a frozen daemon that owes it a statement, but not one that has
# stopped reading a result.
EVICT_FROZEN = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
WHERE datname = current_database() AND usename = current_user
    AND relation = 'head'::regclass AND mode = 'RowShareLock'
    AND wait_event = 'ClientWrite' AND query_start < now() - interval '5s'
"""
COLUMN_TYPES = """
SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
WHERE attrelid = CAST(:name AS regclass) AND attnum > 0
"""


class PostgresSession:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._talking = threading.Lock()
        self.alone = True
        self.transaction = 0  # the id of the last one to hold the lock
        self.found: head.Head | None = None  # the head, as that transaction found it
        self._connect()

    def _connect(self) -> None:
        self.connection = self._database.connect(SETTINGS)
        self._cursor = self.connection.cursor()
        self._transformer = Transformer(self.connection)
        self._prepared: dict[str, bytes] = {}
        self._writes: dict[tuple[str, str, tuple[str, ...]], str] = {}
        self._waiting: list[bytes] = []
        self._failure: BaseException | None = None

    def check_server(self) -> None:
        settings = "SELECT current_setting('server_encoding'), current_setting('fsync')"
        [(encoding, fsync)] = self.rows(settings, {})
        if encoding != "UTF8":
            hint = "make one with: createdb --encoding UTF8 --template template0"
            raise self._database.trouble("cannot be used", f"it holds {encoding}, not UTF8", hint)
        if fsync != "on":
            log.warning("PostgreSQL has fsync off, so a power cut can lose acknowledged writes")

    def migrate(self) -> None:
        self.rows("BEGIN; SET LOCAL lock_timeout = 0", {})
        self.rows("SELECT pg_advisory_xact_lock(hashtext('rigd migration'))", {})
        found = 0
        if self.rows("SELECT to_regclass('store_format') IS NOT NULL", {}) == [(1,)]:
            [(found,)] = self.rows("SELECT version FROM store_format", {})
        if script := migrations.script("postgres", found):
            mark = f"CREATE OR REPLACE VIEW store_format AS SELECT {migrations.latest()} AS version"
            self._waiting += [dialect.schema(script).encode(), mark.encode()]
        try:
            self.commit()
        except (errors.DuplicateTable, errors.DuplicateFunction, errors.InvalidSchemaName) as error:
            hint = "give rigd a database of its own, which the URL's role owns"
            raise self._database.trouble("cannot be set up", error, hint) from None

    def lock(self, reads: Sequence[Query]) -> Locked:
        for _ in range(LOCK_TRIES - 1):  # nothing is decided yet, so it is safe to begin again
            if self.connection.closed:
                self._connect()
            try:
                return self._lock(reads)
            except errors.LockNotAvailable:
                self.reset()
                self.rows(EVICT_FROZEN, {})
            except psycopg.Error:
                if not self.connection.closed:
                    raise
        return self._lock(reads)

    def _lock(self, reads: Sequence[Query]) -> Locked:
        self._waiting.append(b"BEGIN")
        self._queue(LOCK, ())
        for read in reads:
            self._queue(*dialect.bind(*read))
        [(*counters, now, transaction)], *results = self._send()
        self.transaction, self.found = int(transaction), head.Head(*counters)
        return Locked(head.Head(*counters), now, results, self.alone)

    def show_life(self) -> None:
        """Keep the lock through long thinking. Unlike the rest, this is for another thread."""
        if self._talking.acquire(blocking=False):
            with suppress(psycopg.Error):
                if self.connection.pgconn.transaction_status == pq.TransactionStatus.INTRANS:
                    self.connection.execute("SELECT")
            self._talking.release()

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
                types: dict[str, str] = dict(self.rows(COLUMN_TYPES, {"name": write.table}))
                self._writes[shape] = dialect.write(*shape, types)
            for piece in _pieces(write.verb, write.rows):
                self._queue(self._writes[shape], [piece])
                if sum(map(len, self._waiting)) > MESSAGE_BYTES:
                    self._send()

    def notify(self, channel: str, payload: str) -> None:
        self._queue("SELECT pg_notify($1::text, $2::text)", [channel, payload])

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

    def _literal(self, value: Any) -> bytes:
        if isinstance(value, bytes):  # JSON; libpq would double its many backslashes
            return b"'%b'" % value.replace(b"'", b"''")
        return self._transformer.as_literal(value)

    def _send(self) -> list[list[Row]]:
        """Run what is waiting. Returns the rows of each statement that is a query."""
        if self._failure:  # it may have cost an earlier job its writes, so the batch is over
            raise self._failure
        message, self._waiting = b"\n;".join(self._waiting), []
        cursor, results = self._cursor, []
        try:
            with self._talking:
                cursor.execute(message)
        except psycopg.Error as error:
            self._failure = error
            raise
        while True:
            if cursor.pgresult and cursor.pgresult.nfields:
                results.append(cursor.fetchall())
            if not cursor.nextset():
                return results


def _pieces(verb: str, rows: list[Row]) -> Iterator[bytes]:
    """Rows as JSON, in pieces that take little memory at either end."""
    encoded = dialect.rows_for(verb, rows)
    if len(encoded) <= MESSAGE_BYTES or len(rows) == 1:
        yield encoded
        return
    step = max(1, len(rows) * MESSAGE_BYTES // len(encoded) // 2)
    del encoded
    for start in range(0, len(rows), step):
        yield from _pieces(verb, rows[start : start + step])
