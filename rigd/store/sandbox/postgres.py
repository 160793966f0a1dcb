"""Users' SQL on PostgreSQL: a login that can read only the relations, on a throwaway connection.

`SET ROLE` would not do, as a SELECT can undo it.
"""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
import psycopg
from msgspec import Raw
from psycopg import errors

from rigctl.errors import Invalid, Unavailable
from rigd.config import Config
from rigd.store.engine import Params
from rigd.store.postgres.database import Database
from rigd.store.sandbox import base, statement
from rigd.store.sandbox.base import Table

Connection = psycopg.AsyncConnection[Any]

SET_UP = "as a person, run: rigctl view setup-login"
ANSWER_WITHIN = 8  # seconds more than the server allows, in case it cannot be heard
SESSION = f"""
SET application_name = 'rigd view';
SET statement_timeout = '{base.SECONDS}s';
SET idle_in_transaction_session_timeout = '{ANSWER_WITHIN}s';
SET max_parallel_workers_per_gather = 0;
SET client_min_messages = error;
BEGIN READ ONLY;
"""
# Whether the login could do more than read the relations, and the functions with side effects
# whose names are among some words.
SURVEY = """
SELECT
    (SELECT rolsuper FROM pg_roles WHERE rolname = session_user)
    OR EXISTS (
        SELECT FROM pg_auth_members JOIN pg_roles AS r ON r.oid = member
        WHERE r.rolname = session_user
    )
    OR EXISTS (
        SELECT FROM pg_class
        WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('items'))
            AND relkind = 'r' AND has_any_column_privilege(oid, 'SELECT, INSERT, UPDATE')
    ),
    ARRAY(
        SELECT DISTINCT proname::text FROM pg_proc
        WHERE proname = ANY ($1::name[]) AND provolatile = 'v'
            AND proname NOT IN ('random', 'clock_timestamp')
            AND prorettype NOT IN ('trigger'::regtype, 'tsm_handler'::regtype)
    )
"""
# A row of NULLs, whose keys are the columns. The statement is planned and permitted, but not run.
HEADER = """
SELECT row_to_json(header.*)::text FROM (
    SELECT found.* FROM (SELECT) AS one LEFT JOIN (SELECT * FROM ({sql}
    ) AS given LIMIT 0) AS found ON TRUE
) AS header
"""
# Each row comes as JSON, or as NULL once there are too many bytes, so the daemon never holds more.
CAPPED = """
SELECT CASE WHEN sum(octet_length(line)) OVER (ROWS UNBOUNDED PRECEDING) <= {room} THEN line END
FROM (
    SELECT row_to_json(found.*)::text AS line FROM ({sql}
    ) AS found {columns} LIMIT {rows}
) AS lines
"""
TYPES = {int: "bigint", float: "float8", str: "text"}


def _bind(sql: str, params: Params) -> tuple[str, list[str]]:
    """The statement with one parameter, an array, and that array."""

    def placeholder(name: str) -> str:
        if params[name] is None:
            return "NULL"  # which takes its type from where it stands
        return f"(($1::text[])[{list(params).index(name) + 1}]::{TYPES[type(params[name])]})"

    return statement.rewritten(sql, "param", placeholder), [str(v) for v in params.values()]


def _as_sqlite_gives(raw: Raw) -> Any:
    """A number, text or None. Arrays, objects and enormous numbers are their JSON."""
    text = bytes(raw).decode()
    if text[0] not in "[{":
        with suppress(ValueError):
            value = msgspec.json.decode(text)
            return int(value) if isinstance(value, bool) else value
    return text


async def _lines(connection: Connection, sql: str, values: list[str]) -> list[Any]:
    cursor = await connection.execute("SELECT rigd_run_view($1, $2)", [sql, values])
    return [line for (line,) in await cursor.fetchall()]


async def _columns(connection: Connection, sql: str, values: list[str]) -> list[str]:
    # A binary request takes one statement only. Being whole, it cannot break out of parentheses.
    await connection.execute(f"PREPARE whole AS {sql}".encode(), binary=True)
    if not statement.is_select(sql):
        raise base.broken("it is not a SELECT")
    [header] = await _lines(connection, HEADER.format(sql=sql), values)
    return [name for name, _ in json.loads(header, object_pairs_hook=list)]


class PostgresSandbox:
    def __init__(self, config: Config) -> None:
        self._config = config

    async def check(self, sql: str, params: Params) -> None:
        async with self._session(sql) as connection:
            await _columns(connection, *_bind(sql, params))

    async def run(self, sql: str, params: Params, rows: int) -> Table:
        async with self._session(sql) as connection:
            began, (sql, values) = time.monotonic(), _bind(sql, params)
            columns = await _columns(connection, sql, values)
            left = max(1, round((base.SECONDS - time.monotonic() + began) * 1000))
            await connection.execute(f"SET statement_timeout = {left}".encode())
            aliases = f"({', '.join(f'c{n}' for n in range(len(columns)))})" if columns else ""
            capped = CAPPED.format(sql=sql, columns=aliases, rows=rows, room=base.RESULT_BYTES)
            lines = await _lines(connection, capped, values)
        if None in lines:
            raise base.too_big()
        try:
            found = [msgspec.json.decode(line, type=dict[str, Raw]).values() for line in lines]
        except ValueError, RecursionError:
            raise base.broken("a JSON value is too deep or malformed: cast it to text") from None
        return columns, [tuple(map(_as_sqlite_gives, row)) for row in found]

    @asynccontextmanager
    async def _session(self, sql: str) -> AsyncIterator[Connection]:
        connection = await self._connect()
        try:
            async with asyncio.timeout(base.SECONDS + ANSWER_WITHIN):
                await self._survey(connection, sql)
                yield connection
        except TimeoutError, errors.QueryCanceled:
            raise base.too_slow() from None
        except errors.ProgramLimitExceeded, errors.StatementTooComplex:
            raise base.too_big() from None
        except errors.OutOfMemory, errors.ConfigurationLimitExceeded:
            raise base.too_hungry() from None
        except psycopg.Error as error:
            if connection.broken:
                raise Unavailable("unavailable", "the view lost its connection") from None
            said = error.diag.message_primary or str(error), error.diag.message_hint
            raise base.broken(". ".join(filter(None, said))) from None
        finally:
            await connection.close()  # which undoes whatever the statement did to its session

    async def _connect(self) -> Connection:
        if not self._config.views_database_url:
            cause = "on PostgreSQL, custom views need a low-privilege login, and there is none"
            raise Unavailable("views_not_set_up", cause, SET_UP)
        try:
            return await Database(self._config.views_database_url).connect_async(SESSION)
        except Invalid:
            cause = "views_database_url is not a PostgreSQL URL"
        except psycopg.OperationalError as error:
            cause = f"views_database_url cannot be used: {str(error).splitlines()[0]}"
        raise Unavailable("views_not_set_up", cause, SET_UP)

    async def _survey(self, connection: Connection, sql: str) -> None:
        """Even such a login may take locks, change its settings or signal its other sessions.

        All of that takes a volatile function, and calling one takes its name. So such names are
        refused wherever they stand, even in a string, which leaves no quoting to get wrong.
        """
        if 'u&"' in sql.lower():
            raise base.broken('a name may not be written as U&"…"')
        words = list(set(re.findall("[a-z_][a-z0-9_]*", sql.lower())))
        cursor = await connection.execute(SURVEY, [words])
        [(powerful, volatile)] = await cursor.fetchall()
        if powerful:
            cause = "the login of views_database_url can do more than read the stable relations"
            raise Unavailable("views_not_set_up", cause, SET_UP)
        if volatile:
            raise base.broken(f"{volatile[0]} may have side effects, so a view cannot mention it")
