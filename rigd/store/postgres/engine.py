"""The engine. The write lock is the one row of `head`, so commits have one order on every daemon."""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psycopg

from rigd.store.engine import Commit, Params, Row, Session
from rigd.store.postgres import dialect
from rigd.store.postgres.database import Database
from rigd.store.postgres.session import PostgresSession

READERS = 4


class PostgresEngine:
    dialect = "postgres"
    shared = True

    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.description = self._database.description
        self._thread = ThreadPoolExecutor(1, "rigd-writer")
        self._session: PostgresSession | None = None
        self._idle: list[psycopg.AsyncConnection[Any]] = []
        self._readers = asyncio.Semaphore(READERS)

    async def open(self, hear: Callable[[Collection[str] | None], None]) -> None:
        with self._database.explained():
            self._session = PostgresSession(self._database)
            self._session.migrate()

    async def close(self) -> None:
        for reader in self._idle:
            await reader.close()
        self._thread.shutdown()
        if self._session:
            self._session.connection.close()

    async def transact(self, decide: Callable[[Session], Commit | None], *, heavy: bool) -> None:
        session = self._session
        assert session

        def run() -> None:
            try:
                if commit := decide(session):
                    session.write(commit.writes)
                    session.commit()
            finally:
                session.reset()

        with self._database.explained():
            await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def read(self, sql: str, params: Params) -> list[Row]:
        return (await self.read_named(sql, params))[1]

    async def read_named(self, sql: str, params: Params) -> tuple[list[str], list[Row]]:
        async with self._readers:
            with self._database.explained():
                reader = (
                    self._idle.pop()
                    if self._idle
                    else await self._database.connect_async(
                        "SET default_transaction_read_only = on"
                    )
                )
                try:
                    cursor = await reader.execute(*dialect.bind(sql, params))
                    return [c.name for c in cursor.description or ()], await cursor.fetchall()
                finally:
                    if not reader.closed:
                        self._idle.append(reader)
