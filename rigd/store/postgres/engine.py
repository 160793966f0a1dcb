"""The engine. The write lock is the one row of `head`, so all daemons' commits have one order."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import psycopg

from rigd.model.head import Head
from rigd.store.engine import SOONER, Commit, Hear, Params, Read, Row, Session
from rigd.store.postgres.database import Database
from rigd.store.postgres.peers import CHANNEL, Peers
from rigd.store.postgres.readers import Readers
from rigd.store.postgres.session import PostgresSession

SHOW_LIFE_EVERY = 1.0
SEEK_OUTCOME_FOR = 10.0
OUTCOME = """
SELECT pg_xact_status(CAST(:id AS xid8)) = 'committed'
    AND coalesce((SELECT digest FROM event WHERE seq = :seq), :digest) = :digest
"""


class PostgresEngine:
    dialect = "postgres"
    shared = True

    def __init__(self, url: str, reminder: Path) -> None:
        """Once the database has been opened, `reminder` is a file that names it."""
        self._database = Database(url)
        self.description = self._database.description
        self._reminder = reminder
        self._thread = ThreadPoolExecutor(1, "rigd-writer")
        self._readers = Readers(self._database)
        self._session: PostgresSession | None = None
        self._peers: Peers | None = None

    async def open(self, hear: Hear) -> None:
        with self._database.explained():
            self._session = PostgresSession(self._database)
            self._session.check_server()
            self._session.migrate()
            self._peers = Peers(self._database, hear)
            self._session.alone = await self._peers.join()
        self._reminder.write_text(self.description, "utf-8")

    async def close(self) -> None:
        if self._peers:
            await self._peers.leave()
        await self._readers.close()
        self._thread.shutdown()
        if self._session:
            self._session.connection.close()

    async def transact(self, decide: Callable[[Session], Commit | None], *, heavy: bool) -> None:
        session, loop = self._session, asyncio.get_running_loop()
        assert session
        timer: asyncio.TimerHandle

        def show_life() -> None:
            nonlocal timer
            loop.run_in_executor(None, session.show_life)
            timer = loop.call_later(SHOW_LIFE_EVERY, show_life)

        timer = loop.call_later(SHOW_LIFE_EVERY, show_life)
        try:
            await loop.run_in_executor(self._thread, self._transact, session, decide)
        finally:
            timer.cancel()

    def _transact(
        self, session: PostgresSession, decide: Callable[[Session], Commit | None]
    ) -> None:
        with self._database.explained():
            try:
                if commit := decide(session):
                    self._commit(session, commit)
            finally:
                session.reset()

    def _commit(self, session: PostgresSession, commit: Commit) -> None:
        before, after = session.found, _head_after(commit)
        assert before and self._peers
        topics = commit.topics
        if after.due_at is not None and (before.due_at is None or after.due_at < before.due_at):
            topics = [*topics, SOONER]
        session.write(commit.writes)
        if message := self._peers.message(before.commits, topics):
            session.notify(CHANNEL, message)
        try:
            session.commit()
        except psycopg.Error as error:
            if not (session.connection.closed and self._was_committed(session, after, error)):
                raise
        self._peers.committed(before.commits)

    def _was_committed(self, session: PostgresSession, after: Head, lost: Exception) -> bool:
        """The connection broke around a commit, so ask the database how it ended."""
        ours, give_up_at = session.transaction, time.monotonic() + SEEK_OUTCOME_FOR
        while time.monotonic() < give_up_at:
            try:
                head = session.lock([]).head  # which our transaction keeps until it has ended
                # A server that crashed may have given its id to another, hence the other signs.
                if (
                    session.transaction <= ours
                    or head.commits < after.commits
                    or head.seq < after.seq
                ):
                    return False
                asked = {"id": str(ours), "seq": after.seq, "digest": after.digest}
                return session.rows(OUTCOME, asked) == [(1,)]
            except psycopg.OperationalError:
                session.reset()
                time.sleep(0.05)
        raise self._database.trouble(
            "went away during a commit, so a write may or may not be stored",
            lost,
            "when it is back, repeat the command with the same --key, or look before you repeat it",
            "outcome_unknown",
        )

    async def read(self, sql: str, params: Params) -> list[Row]:
        return (await self._readers.query(sql, params))[1]

    async def read_named(self, sql: str, params: Params) -> tuple[list[str], list[Row]]:
        cursor, rows = await self._readers.query(sql, params)
        return [column.name for column in cursor.description or ()], rows

    def snapshot(self) -> AbstractAsyncContextManager[Read]:
        return self._readers.snapshot()


def _head_after(commit: Commit) -> Head:
    [write] = (write for write in commit.writes if write.table == "head")
    return Head(*write.rows[0][:-1])
