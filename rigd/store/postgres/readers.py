"""Read-only connections, made when needed.

psycopg's pool would hide why the database cannot be reached, and make each caller wait to be told.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from rigd.store.engine import Params, Read, Row
from rigd.store.postgres import dialect
from rigd.store.postgres.database import Database

READERS = 4
READ_ONLY = "SET default_transaction_read_only = on;"


class Readers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._idle: list[psycopg.AsyncConnection[Any]] = []
        self._turn = asyncio.Semaphore(READERS)

    async def query(self, sql: str, params: Params) -> tuple[psycopg.AsyncCursor[Any], list[Row]]:
        with self._database.explained():
            async with self._turn:
                while self._idle:
                    reader = self._idle.pop()
                    try:
                        return await self._ask(reader, sql, params)
                    except psycopg.OperationalError as error:
                        if error.sqlstate and not error.sqlstate.startswith(("57P", "08")):
                            raise  # anything but a connection that died while it was idle
                return await self._ask(await self._database.connect_async(READ_ONLY), sql, params)

    async def _ask(
        self, reader: psycopg.AsyncConnection[Any], sql: str, params: Params
    ) -> tuple[psycopg.AsyncCursor[Any], list[Row]]:
        try:
            cursor = await reader.execute(*dialect.bind(sql, params))
            return cursor, await cursor.fetchall()
        finally:
            if reader.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(reader)
            else:
                await reader.close()

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Read]:
        async def read(sql: str, params: Params) -> list[Row]:
            return await (await reader.execute(*dialect.bind(sql, params))).fetchall()

        with self._database.explained():
            reader = await self._database.connect_async(
                "SET idle_in_transaction_session_timeout = 0;"
            )
            try:
                await reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield read
            finally:
                await reader.close()

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()
