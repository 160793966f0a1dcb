"""Looking at a SQLite file from outside the daemon, without changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rigctl.errors import Unavailable
from rigd.store import migrations
from rigd.store.sqlite import Explained


@contextmanager
def read_only(path: str) -> Iterator[sqlite3.Connection]:
    uri = f"{Path(path).as_uri()}?mode=ro"
    with Explained(path), closing(sqlite3.connect(uri, uri=True)) as db:
        yield db


def sound_format(path: str, *, thorough: bool) -> int:
    """The format of a store that this version can use, or 0 if the file holds no store."""
    with read_only(path) as db:
        [found] = db.execute("PRAGMA user_version").fetchone()
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'head'").fetchone():
            return 0
        migrations.script("sqlite", found)  # which refuses one that is too new
        [verdict] = db.execute(f"PRAGMA {'integrity' if thorough else 'quick'}_check(1)").fetchone()
    if verdict != "ok":
        raise Unavailable(
            "store_corrupt",
            f"the store {path} is corrupt: {verdict.splitlines()[-1]}",
            "restore it from a backup: rigctl restore FILE",
        )
    return int(found)
