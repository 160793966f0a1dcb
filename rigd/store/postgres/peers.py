"""The other daemons on the database. What they say is a hint to look at the store, no more."""

import asyncio
import logging
import secrets
from collections.abc import Collection
from typing import Any

import psycopg
from msgspec import json

from rigd.store.engine import SOONER, Hear
from rigd.store.postgres.database import Database

log = logging.getLogger(__name__)

CHANNEL = "rigd"
NOTIFY = f"SELECT pg_notify('{CHANNEL}', $1)"
PAYLOAD_BYTES = 7900
RETRY = 0.25
# A daemon that runs holds a shared advisory lock, which the server frees however it ends.
JOIN = f"""
LISTEN {CHANNEL};
SELECT pg_advisory_lock_shared('head'::regclass::oid::bigint);
"""
# Moving the head tells a daemon that thought itself alone, at its next commit, that it is not.
ANNOUNCE = """
UPDATE head SET commits = commits + 1 RETURNING commits, NOT EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND objid = 'head'::regclass AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)
"""


class Peers:
    def __init__(self, database: Database, hear: Hear) -> None:
        self._database = database
        self._hear = hear
        self._name = secrets.token_hex(8)
        self._task: asyncio.Task[None] | None = None
        self._connection: psycopg.AsyncConnection[Any] | None = None
        # While nobody else has written, the count of commits. Till then there is nobody to tell.
        self._solitary_commits: int | None = None

    async def join(self) -> bool:
        """Start listening. Returns whether this is the only daemon."""
        commits, alone = await self._connect()
        self._solitary_commits = commits if alone else None
        self._task = asyncio.create_task(self._listen())
        return bool(alone)

    async def leave(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._connection:
            await self._connection.close()

    def found(self, commits: int) -> None:
        """The lock was taken, and the store had this many commits."""
        if commits != self._solitary_commits:
            self._solitary_commits = None

    def message(self, topics: Collection[str]) -> bytes | None:
        """What to send with a commit, if anything."""
        if self._solitary_commits is not None or not topics:
            return None
        payload = json.encode([self._name, list(topics)])
        return payload if len(payload) < PAYLOAD_BYTES else json.encode([self._name, None])

    def committed(self) -> None:
        if self._solitary_commits is not None:
            self._solitary_commits += 1

    async def _connect(self) -> tuple[int, int]:
        self._connection = await self._database.connect_async(JOIN)
        self._connection.add_notify_handler(self._notified)
        [found] = await (await self._connection.execute(ANNOUNCE)).fetchall()
        return found  # type: ignore[no-any-return]

    def _notified(self, notice: psycopg.Notify) -> None:
        self._heard(notice.payload)

    def _heard(self, payload: str | bytes) -> None:
        try:
            sender, topics = json.decode(payload, type=tuple[str, list[str] | None])
        except ValueError:  # such as a NOTIFY typed into psql
            sender, topics = "", None
        if sender != self._name:
            self._hear(topics)

    async def _listen(self) -> None:
        while self._connection:
            try:
                await self._receive(self._connection.pgconn)
            except psycopg.Error:
                log.warning("lost the connection to %s", self._database.description)
            self._hear([SOONER])  # the alarm tries a write, so an outage is timed from its start
            while True:
                await self._connection.close()
                try:
                    await self._connect()
                    break
                except psycopg.Error:
                    await asyncio.sleep(RETRY)
            log.info("connected to %s again", self._database.description)
            self._hear(None)

    async def _receive(self, connection: psycopg.pq.abc.PGconn) -> None:
        """psycopg's own `notifies` wakes ten times a second, and an idle daemon should not."""
        loop, socket, readable = asyncio.get_running_loop(), connection.socket, asyncio.Event()
        while True:
            loop.add_reader(socket, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(socket)  # now, as reading may close it
            readable.clear()
            connection.consume_input()
            while notice := connection.notifies():
                self._heard(notice.extra)
