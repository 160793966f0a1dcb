"""Making sure that a database suits, and has the tables of this version."""

import logging
from typing import Any

from psycopg import Connection, errors

from rigd.store import migrations
from rigd.store.postgres import dialect
from rigd.store.postgres.database import Database

log = logging.getLogger(__name__)


def set_up(database: Database) -> None:
    with database.connect() as db:
        _check_server(database, db)
        try:
            _migrate(db)
        except (errors.DuplicateTable, errors.DuplicateFunction, errors.InvalidSchemaName) as error:
            hint = "give rigd a database of its own, which the URL's role owns"
            raise database.trouble("cannot be set up", error, hint) from None


def format_of(db: Connection[Any]) -> int:
    """The store's format, or 0 if the database holds no store."""
    if db.execute("SELECT to_regclass('store_format')").fetchall() == [(None,)]:
        return 0
    [(found,)] = db.execute("SELECT version FROM store_format").fetchall()
    return int(found)


def _check_server(database: Database, db: Connection[Any]) -> None:
    settings = "SELECT current_setting('server_encoding'), current_setting('fsync')"
    [(encoding, fsync)] = db.execute(settings).fetchall()
    if encoding != "UTF8":
        hint = "make one with: createdb --encoding UTF8 --template template0"
        raise database.trouble("cannot be used", f"it holds {encoding}, not UTF8", hint)
    if fsync != "on":
        log.warning("PostgreSQL has fsync off, so a power cut can lose acknowledged writes")


def _migrate(db: Connection[Any]) -> None:
    with db.transaction():
        db.execute("SET LOCAL lock_timeout = 0")
        db.execute("SET LOCAL idle_in_transaction_session_timeout = '5s'")
        db.execute("SELECT pg_advisory_xact_lock(hashtext('rigd migration'))")
        if script := migrations.script("postgres", format_of(db)):
            mark = f"CREATE OR REPLACE VIEW store_format AS SELECT {migrations.latest()} AS version"
            db.execute(f"{dialect.schema(script)}\n{mark}")
