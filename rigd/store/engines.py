"""Choosing the engine: PostgreSQL if a database is named, and otherwise SQLite."""

import os
from pathlib import Path

from rigctl.errors import Invalid, Unavailable
from rigctl.home import Home
from rigd.config import Config
from rigd.store.engine import Engine
from rigd.store.sqlite import SqliteEngine


def database_url(config: Config) -> str | None:
    return os.environ.get("RIG_DATABASE_URL") or config.database_url


def engine_for(home: Home, config: Config) -> Engine:
    # The password leaves the environment, which verifiers and notify commands would inherit.
    from_environment = os.environ.pop("RIG_DATABASE_URL", None)
    url = config.database_url = from_environment or config.database_url
    reminder = Path(home.file("last-database"))
    if url is None:
        if reminder.exists():  # starting on SQLite would show an empty queue, and split the team
            raise Unavailable(
                "unavailable",
                f"this home last used {reminder.read_text('utf-8')}, and now no database is named",
                f"set database_url in {home.config}; to go back to SQLite, delete {reminder}",
            )
        return SqliteEngine(home.database)
    try:
        from rigd.store.postgres.engine import PostgresEngine
    except ImportError as error:
        raise Invalid(
            "bad_config",
            f"a PostgreSQL store needs psycopg: {error}",
            "install rigd with its `postgres` extra",
        ) from None
    return PostgresEngine(url, reminder)
