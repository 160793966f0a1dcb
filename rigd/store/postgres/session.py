"""The writing connection, under the lock. Statements wait until a result is needed.

So a batch costs two round trips: one to lock and read, and one to write and commit.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import psycopg
from psycopg import errors
from psycopg.pq.abc import PGresult

from rigd.model import head
from rigd.store.engine import SOONER, Commit, Locked, Params, Query, Row, Write
from rigd.store.postgres import dialect
from rigd.store.postgres.database import Database
from rigd.store.postgres.peers import NOTIFY, Peers
from rigd.store.postgres.pipeline import Pipeline, Statement
from rigd.store.postgres.receipt import CLOCK, Receipt
from rigd.store.postgres.writes import statements_for

LOCK_TRIES = 3
MESSAGE_BYTES = 4 << 20
SEEK_OUTCOME_FOR = 10.0
# Plans are made once, perhaps while tables are empty, so they must not depend on a table's size.
# lz4 compresses a batch's replies several times faster than the default would.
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
SELECT set_config(name, 'lz4', false) FROM pg_settings
WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);
"""
BEGIN, COMMIT = Statement("BEGIN", ()), Statement("COMMIT", ())
# The subquery makes the clock be read after the wait for the lock.
LOCK = Statement(f"SELECT *, {CLOCK} FROM (SELECT {head.COLUMNS} FROM head FOR UPDATE) AS own", ())
# The server's own timeout covers a daemon that froze between messages, but not one that froze
# halfway through sending one, or reading its answer.
EVICT_FROZEN = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
WHERE datname = current_database() AND usename = current_user
    AND relation = 'head'::regclass AND mode IN ('RowShareLock', 'RowExclusiveLock')
    AND (wait_event = 'ClientWrite' OR wait_event = 'ClientRead' AND state = 'active')
    AND query_start < now() - interval '5s'
"""


class PostgresSession:
    def __init__(self, database: Database, peers: Peers, *, alone: bool) -> None:
        self._database = database
        self._peers = peers
        self._alone = alone
        self._talking = threading.Lock()
        self._connect()

    def _connect(self) -> None:
        self.pipeline = Pipeline(self._database.connect(SETTINGS))
        self.receipt = Receipt()
        self._waiting = [self.receipt.open()]
        self._failure: BaseException | None = None
        try:
            self._send()
        except psycopg.Error:
            self.close()
            raise

    @property
    def closed(self) -> bool:
        return self.pipeline.connection.closed

    def close(self) -> None:
        self.pipeline.connection.close()

    def lock(self, reads: Sequence[Query]) -> Locked:
        for _ in range(LOCK_TRIES - 1):  # nothing is decided yet, so it is safe to begin again
            if self.closed:
                self._connect()
            try:
                return self._lock(reads)
            except errors.LockNotAvailable:
                self.reset()
                self.rows(EVICT_FROZEN, {})
            except psycopg.Error:
                if not self.closed:
                    raise
        return self._lock(reads)

    def _lock(self, reads: Sequence[Query]) -> Locked:
        self._waiting += [BEGIN, LOCK, *(self.statement(*read) for read in reads)]
        [(*counters, now)], *results = map(self.pipeline.rows, self._send()[1:])
        found = head.Head(*counters)
        self._peers.found(found.commits)
        return Locked(found, now, results, self._alone)

    def show_life(self) -> None:
        """Keep the lock through long thinking. Unlike the rest, this is for another thread."""
        if self._talking.acquire(blocking=False):
            with suppress(psycopg.Error):
                if self._holds_lock:
                    self.pipeline.exchange([Statement("SELECT")])
            self._talking.release()

    def statement(self, sql: str, params: Params) -> Statement:
        text, values = dialect.bind(sql, params)
        return Statement(text, self.pipeline.as_text(values) if values else None)

    def rows(self, sql: str, params: Params) -> list[Row]:
        self._waiting.append(self.statement(sql, params))
        if sql.startswith(("SAVEPOINT", "RELEASE", "ROLLBACK TO")):
            return []
        return self.pipeline.rows(self._send()[-1])

    def write(self, writes: Sequence[Write]) -> None:
        for statement in statements_for(writes):
            self._waiting.append(statement)
            self._waiting_bytes += statement.size
            if self._waiting_bytes > MESSAGE_BYTES:
                self._send()

    def notice_of(self, commit: Commit) -> list[Statement]:
        """What tells the other daemons of a commit, if there are any to tell."""
        before, after, topics = commit.found.due_at, commit.head.due_at, commit.topics
        if after is not None and (before is None or after < before):
            topics = [*topics, SOONER]
        message = self._peers.message(topics)
        return [Statement(NOTIFY, [message])] if message else []

    def commit(self, commit: Commit) -> None:
        self.write(commit.writes)
        self._waiting += [self.receipt.sign(commit), *self.notice_of(commit), COMMIT]
        try:
            self._send()
        except psycopg.Error as error:
            if not (self.closed and self.committed_before(error)):
                raise
        else:
            self.committed()

    def committed(self) -> None:
        self.receipt.batches += 1
        self._peers.committed()

    def committed_before(self, lost: Exception) -> int:
        """The connection is `lost`. Ask how many of the batches in flight were committed."""
        receipt, give_up_at = self.receipt, time.monotonic() + SEEK_OUTCOME_FOR
        self.close()
        while time.monotonic() < give_up_at:
            try:
                self._connect()
                self._waiting.append(receipt.end())
                for (batches,) in self.pipeline.rows(self._send()[-1]):
                    return max(0, int(batches) - receipt.batches)
                break
            except psycopg.Error:
                self.close()
                time.sleep(0.05)
        raise self._database.trouble(
            "went away during a commit, so a write may or may not be stored",
            lost,
            "when it is back, repeat the command with the same --key, or look before you repeat it",
            "outcome_unknown",
        )

    def reset(self) -> None:
        """Roll back whatever is open, and be ready for the next batch."""
        self._waiting, self._waiting_bytes, self._failure = [], 0, None
        with self._talking:
            self._holds_lock = False
            try:
                if not self.closed:
                    self.pipeline.tidy()
            except psycopg.Error:
                self.close()

    def _send(self) -> list[PGresult]:
        """Run what is waiting, and return each statement's result."""
        if self._failure:  # it may have cost an earlier job its writes, so the batch is over
            raise self._failure
        message, self._waiting, self._waiting_bytes = self._waiting, [], 0
        with self._talking:
            self._holds_lock = False
            try:
                answer = self.pipeline.exchange(message)
                if answer.error:
                    raise answer.error
            except psycopg.Error as error:
                self._failure = error
                raise
            self._holds_lock = self.pipeline.in_transaction
        return answer.results
