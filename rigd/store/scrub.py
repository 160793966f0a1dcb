"""Clearing deleted text out of the daemon's files: SQLite's own, its copies, and the logs."""

import asyncio
import os
import re
import shutil
from collections.abc import Iterable
from glob import escape, glob

from rigctl.errors import Unavailable
from rigctl.home import Home
from rigd.store.engine import Session
from rigd.store.store import Store

TRIES = 20  # each waits a second for readers to finish
WORD = re.compile(rb"[\w\x80-\xff]{5,}")


def _vacuum(session: Session) -> None:
    """Only a rewrite is sure: SQLite leaves old bytes in pages that it reshuffles, too."""
    [(usual,)] = session.rows("PRAGMA temp_store", {})
    session.rows("PRAGMA temp_store = FILE", {})  # or the whole store would be copied to memory
    try:
        session.rows("VACUUM", {})
    finally:
        session.rows(f"PRAGMA temp_store = {usual}", {})


async def rewrite_sqlite(store: Store) -> None:
    """Rewrite the database and empty its write-ahead log. Writes wait meanwhile."""
    busy: list[int] = []

    def checkpoint(session: Session) -> None:
        busy.append(session.rows("PRAGMA wal_checkpoint(TRUNCATE)", {})[0][0])

    async with store.writer.turn:
        await store.engine.transact(_vacuum, heavy=True)
    for _ in range(TRIES):
        async with store.writer.turn:
            await store.engine.transact(checkpoint, heavy=True)
        if not busy[-1]:
            return
        await asyncio.sleep(0.05)
    raise Unavailable(
        "store_busy",
        "the text is redacted, but stays in the store's files while another program reads them",
        "close that program, or let the export finish, then redact again",
    )


def old_copies(home: Home, *, moved: bool) -> list[str]:
    """What migrations and restores set aside; and SQLite's files, if the store has `moved`."""
    return sorted(glob(escape(home.database) + ("*" if moved else ".*")))


def delete(copies: list[str]) -> None:
    for path in copies:
        try:
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            else:
                os.unlink(path)
        except OSError as error:
            why = f"the text is redacted, but {path} could not be deleted: {error.strerror}"
            raise Unavailable("unavailable", why, "delete it yourself, then redact again") from None


def blot_logs(home: Home, texts: Iterable[str]) -> None:
    """Overwrite the texts' words in place. An error may have quoted them, cut or escaped."""
    words = {word for text in texts for word in WORD.findall(text.encode())}

    for path in glob(f"{escape(home.log)}*"):
        with open(path, "r+b") as log:
            # An escape such as \n would otherwise join the word after it.
            for found in WORD.finditer(re.sub(rb"\\[nrt]", b"  ", log.read())):
                if found[0] in words:
                    log.seek(found.start())
                    log.write(b"*" * len(found[0]))
