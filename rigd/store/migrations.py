"""Store formats. Folder `schema/N` holds the SQL that takes a store from format N-1 to N.

A file named `x.sqlite.sql` or `x.postgres.sql` is for that engine alone.
"""

import secrets
from pathlib import Path

from rigctl import __version__
from rigctl.errors import Unavailable
from rigd.model.events import GENESIS

SCHEMA = Path(__file__).with_name("schema")


def latest() -> int:
    return max(int(folder.name) for folder in SCHEMA.iterdir())


def script(dialect: str, found: int) -> str:
    """The SQL that brings a store of format `found` up to date, to be run as one transaction."""
    if found > latest():
        raise Unavailable(
            "store_too_new",
            f"the store has format {found}, and rigd {__version__} reads up to {latest()}",
            "upgrade rigd",
        )
    parts = [
        path.read_text("utf-8")
        for version in range(found + 1, latest() + 1)
        for path in sorted((SCHEMA / str(version)).glob("*.sql"))
        if path.suffixes[:-1] in ([], [f".{dialect}"])
    ]
    if found == 0:
        salt = secrets.randbits(32)
        parts.append(f"INSERT INTO head (id, digest, salt) VALUES ('head', '{GENESIS}', {salt});")
    return "\n".join(parts)
