"""The engine. The write lock is the one row of `head`, so all daemons' commits have one order."""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from rigd.store.engine import Commit, Hear, Offers, Params, Read, Row, Session
from rigd.store.postgres.database import Database
from rigd.store.postgres.offers import PostgresOffers
from rigd.store.postgres.peers import Peers
from rigd.store.postgres.readers import Readers
from rigd.store.postgres.session import PostgresSession
from rigd.store.postgres.setup import set_up

SHOW_LIFE_EVERY = 1.0


class PostgresEngine:
    dialect = "postgres"
    shared = True
    offers: Offers | None = None

    def __init__(self, url: str, reminder: Path) -> None:
        """Once the database has been opened, `reminder` is a file that names it."""
        self._database = Database(url)
        self.description = self._database.description
        self._reminder = reminder
        self._thread = ThreadPoolExecutor(1, "rigd-writer")
        self._readers = Readers(self._database)
        self._session: PostgresSession | None = None
        self._offers: PostgresOffers | None = None
        self._peers: Peers | None = None

    async def open(self, hear: Hear) -> None:
        def heard(topics: Collection[str] | None) -> None:
            if self._offers:
                self._offers.open = False  # another daemon has written, so the next would fail
            hear(topics)

        with self._database.explained():
            set_up(self._database)
            self._peers = Peers(self._database, heard)
            alone = await self._peers.join()
            self._session = PostgresSession(self._database, self._peers, alone=alone)
        self.offers = self._offers = PostgresOffers(self._session, self._thread)
        self._reminder.write_text(self.description, "utf-8")

    async def close(self) -> None:
        if self._peers:
            await self._peers.leave()
        await self._readers.close()
        self._thread.shutdown()
        if self._session and self._offers:
            self._offers.suspend()
            self._session.close()

    async def transact(self, decide: Callable[[Session], Commit | None], *, heavy: bool) -> None:
        session, loop = self._session, asyncio.get_running_loop()
        assert session and self._offers
        timer: asyncio.TimerHandle

        def show_life() -> None:
            nonlocal timer
            loop.run_in_executor(None, session.show_life)
            timer = loop.call_later(SHOW_LIFE_EVERY, show_life)

        self._offers.suspend()
        timer = loop.call_later(SHOW_LIFE_EVERY, show_life)
        try:
            await loop.run_in_executor(self._thread, self._transact, session, decide)
        finally:
            timer.cancel()
        self._offers.resume()

    def _transact(
        self, session: PostgresSession, decide: Callable[[Session], Commit | None]
    ) -> None:
        with self._database.explained():
            try:
                if commit := decide(session):
                    session.commit(commit)
            finally:
                session.reset()

    async def read(self, sql: str, params: Params) -> list[Row]:
        return (await self._readers.query(sql, params))[1]

    async def read_named(self, sql: str, params: Params) -> tuple[list[str], list[Row]]:
        cursor, rows = await self._readers.query(sql, params)
        return [column.name for column in cursor.description or ()], rows

    def snapshot(self) -> AbstractAsyncContextManager[Read]:
        return self._readers.snapshot()
