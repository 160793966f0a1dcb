"""Choosing the engine: PostgreSQL if a database is named, and otherwise SQLite."""

import os

from rigctl.errors import Invalid
from rigctl.home import Home
from rigd.config import Config
from rigd.store.engine import Engine
from rigd.store.sqlite import SqliteEngine


def database_url(config: Config) -> str | None:
    return os.environ.get("RIG_DATABASE_URL") or config.database_url


def engine_for(home: Home, config: Config) -> Engine:
    url = database_url(config)
    if url is None:
        return SqliteEngine(home.database)
    try:
        from rigd.store.postgres.engine import PostgresEngine
    except ImportError as error:
        raise Invalid(
            "bad_config",
            f"a PostgreSQL store needs psycopg: {error}",
            "install rigd with its `postgres` extra",
        ) from None
    return PostgresEngine(url)
