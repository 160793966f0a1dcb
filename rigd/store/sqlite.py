"""The embedded engine: SQLite in WAL mode, synced at every commit.

Exactly one connection writes and checkpoints. All others are read-only, which also keeps clear
of SQLite's WAL-reset bug.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import aiosqlite
from msgspec import json, structs

from rigctl.errors import Unavailable
from rigd.model import head
from rigd.store import migrations
from rigd.store.engine import Commit, Locked, Offers, Params, Query, Read, Row, Session, Write

READERS = 3
QUICK_COMMIT = 0.002  # seconds for which the event loop may wait on the disk
PRAGMAS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA checkpoint_fullfsync = ON;
PRAGMA wal_autocheckpoint = 4000;
PRAGMA journal_size_limit = 20000000;
PRAGMA cache_size = -8000;
PRAGMA temp_store = MEMORY;
"""
MOVE_HEAD = f"UPDATE head SET {' = ?, '.join(head.Head.__struct_fields__)} = ?"
CORRUPT = ("store_corrupt", "is corrupt", "restore it from a backup")
UNREADABLE = ("unavailable", "cannot be used", "check its disk and its permissions")
TROUBLE = {
    sqlite3.SQLITE_CORRUPT: CORRUPT,
    sqlite3.SQLITE_NOTADB: CORRUPT,
    sqlite3.SQLITE_FULL: ("disk_full", "has no room", "free some disk space, then try again"),
    sqlite3.SQLITE_BUSY: ("unavailable", "is locked by another program", "close that program"),
    sqlite3.SQLITE_IOERR: UNREADABLE,
    sqlite3.SQLITE_CANTOPEN: UNREADABLE,
    sqlite3.SQLITE_READONLY: UNREADABLE,
}


class Explained:
    """A context that turns SQLite's reports of trouble into `Unavailable`."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and (known := TROUBLE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)):
            code, what, hint = known
            raise Unavailable(code, f"the store {self.path} {what}: {error}", hint) from error


def bind(sql: str, params: Params) -> tuple[str, Params]:
    if " each(:" not in sql:
        return sql, params
    return sql.replace(" each(:", " json_each(:"), {
        name: json.encode(value).decode() if isinstance(value, list) else value
        for name, value in params.items()
    }


@lru_cache(maxsize=1024)
def statement(verb: str, table: str, columns: tuple[str, ...], rows: int = 1) -> str:
    """OR FAIL spares SQLite a journal for each statement. A failure rolls back the whole batch."""
    if verb == "delete":
        return f"DELETE FROM {table} WHERE id = ?"
    if verb == "update":
        fields = ", ".join(f"{column} = ?" for column in columns[:-1])
        return f"UPDATE OR FAIL {table} SET {fields} WHERE id = ?"
    values = ", ".join([f"({', '.join('?' * len(columns))})"] * rows)
    sql = f"INSERT OR FAIL INTO {table} ({', '.join(columns)}) VALUES {values}"
    if verb == "upsert":
        fresh = ", ".join(f"{c} = excluded.{c}" for c in columns if c != "id")
        sql += f" ON CONFLICT (id) DO UPDATE SET {fresh}"
    return sql


class SqliteSession:
    def __init__(self, path: str) -> None:
        self.explained = Explained(path)
        self.db = sqlite3.connect(
            path, timeout=1, isolation_level=None, check_same_thread=False, cached_statements=512
        )

    def lock(self, reads: Sequence[Query]) -> Locked:
        self.rows("BEGIN IMMEDIATE", {})
        [counters] = self.rows(f"SELECT {head.COLUMNS} FROM head", {})
        return Locked(head.Head(*counters), None, [self.rows(*read) for read in reads])

    def rows(self, sql: str, params: Params) -> list[Row]:
        with self.explained:
            return self.db.execute(*bind(sql, params)).fetchall()

    def write(self, writes: Sequence[Write]) -> None:
        with self.explained:
            for write in writes:
                self.db.executemany(statement(write.verb, write.table, write.columns), write.rows)


class SqliteEngine:
    dialect = "sqlite"
    shared = False
    offers: Offers | None = None

    def __init__(self, path: str) -> None:
        self.path = self.description = path
        self._explained = Explained(path)
        self._thread = ThreadPoolExecutor(1, "rigd-writer")
        self._session: SqliteSession | None = None
        self._commit_time = 0.0  # a running average
        self._readers: list[aiosqlite.Connection] = []
        self._idle: asyncio.LifoQueue[aiosqlite.Connection] = asyncio.LifoQueue()

    async def open(self, hear: Callable[[Collection[str] | None], None]) -> None:
        with self._explained:
            self._session = SqliteSession(self.path)
            self._migrate(self._session.db)
            for _ in range(READERS):
                reader = await aiosqlite.connect(self.read_only_uri, uri=True, isolation_level=None)
                self._readers.append(reader)
                self._idle.put_nowait(reader)

    @property
    def read_only_uri(self) -> str:
        return f"{Path(self.path).as_uri()}?mode=ro"

    def _migrate(self, db: sqlite3.Connection) -> None:
        [found] = db.execute("PRAGMA user_version").fetchone()
        script = migrations.script(self.dialect, found)
        db.executescript(PRAGMAS)
        if not script:
            return
        if found:
            with closing(sqlite3.connect(f"{self.path}.format-{found}.bak")) as copy:
                db.backup(copy)
        db.executescript(
            f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {migrations.latest()};\nCOMMIT;"
        )

    async def close(self) -> None:
        for reader in self._readers:
            await reader.close()
        self._thread.shutdown()
        if self._session:
            self._session.db.close()

    async def transact(self, decide: Callable[[Session], Commit | None], *, heavy: bool) -> None:
        session, loop = self._session, asyncio.get_running_loop()
        assert session

        def prepare() -> bool:
            commit = decide(session)
            if commit:
                session.write(commit.writes)
                session.db.execute(MOVE_HEAD, structs.astuple(commit.head))
            return commit is not None

        def commit() -> None:
            began = time.perf_counter()
            session.db.commit()
            self._commit_time += (time.perf_counter() - began - self._commit_time) / 16

        # A hop to the thread costs as much as a fast disk's sync, so only slow work takes it.
        try:
            with self._explained:
                if not (await loop.run_in_executor(self._thread, prepare) if heavy else prepare()):
                    return
                if heavy or self._commit_time > QUICK_COMMIT:
                    await loop.run_in_executor(self._thread, commit)
                else:
                    commit()
        finally:
            session.db.rollback()

    @asynccontextmanager
    async def _reader(self) -> AsyncIterator[aiosqlite.Connection]:
        reader = await self._idle.get()
        try:
            with self._explained:
                yield reader
        finally:
            self._idle.put_nowait(reader)

    async def read(self, sql: str, params: Params) -> list[Row]:
        async with self._reader() as reader:
            rows: Any = await reader.execute_fetchall(*bind(sql, params))
            return list(rows)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Read]:
        with self._explained:
            async with aiosqlite.connect(self.read_only_uri, uri=True) as reader:

                async def read(sql: str, params: Params) -> list[Row]:
                    rows: Any = await reader.execute_fetchall(*bind(sql, params))
                    return list(rows)

                await read("BEGIN", {})
                yield read

    async def read_named(self, sql: str, params: Params) -> tuple[list[str], list[Row]]:
        async with self._reader() as reader, reader.execute(*bind(sql, params)) as cursor:
            rows: Any = await cursor.fetchall()
            return [column[0] for column in cursor.description], list(rows)
