"""Putting a backup in the store's place. All checks run on a copy, and the old store is kept."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from tempfile import TemporaryDirectory, mkdtemp

from msgspec import Struct, json

from rigctl import process
from rigctl.api.audit import Verified
from rigctl.errors import Invalid, RigError, invalid
from rigctl.home import Home
from rigctl.saving import sync
from rigd.config import Config
from rigd.domain import authority, tokens
from rigd.model.caller import Credentials
from rigd.model.events import REDACTED
from rigd.model.evidence import Authority
from rigd.model.seat import HUMAN
from rigd.model.token import Token
from rigd.queries.context import Service
from rigd.server.daemon import own_store, sole_daemon
from rigd.server.dispatch import Dispatcher
from rigd.store.engines import engine_for
from rigd.store.inspection import read_only, sound_format
from rigd.store.tx import Tx

UNTOUCHED = "the store is as it was; try another backup"
REDACTIONS = f"SELECT subject, digest, detail FROM event WHERE kind = '{REDACTED}' ORDER BY seq"


class Restored(Struct):
    events: int
    artifacts: int
    head: str
    old_store: str | None
    doubtful_tokens: int  # that work again, with no old store to say if they were since revoked
    unredacted: list[str]  # what was redacted since the backup, and has its text again


async def restore(home: Home, config: Config, path: str) -> Restored:
    if engine_for(home, config).dialect != "sqlite":
        raise invalid(
            f"{path} is a SQLite backup, and this home's store is on PostgreSQL",
            "restore it under another RIG_HOME, export from there, and import here",
        )
    if os.path.exists(home.database) and os.path.samefile(path, home.database):
        raise invalid(f"{path} is the store itself", "name a file from: rigctl backup")
    home.create()
    with TemporaryDirectory(prefix="rigd.db.restoring-", dir=home.path) as folder:
        stage = Home(folder)
        try:
            verified = await _checked_copy(path, stage, config)
        except RigError as error:
            reason = error.message.replace(f"the store {stage.database}", "it")
            raise Invalid("bad_backup", f"cannot restore {path}: {reason}", UNTOUCHED) from None
        with process.turn_to_start(home):
            process.stop(home)
            async with sole_daemon(home):
                doubts = await _carry_over(home, stage, config)
                old_store = swap(home, stage)
    return Restored(verified.events, verified.artifacts, verified.head, old_store, *doubts)


async def _checked_copy(path: str, stage: Home, config: Config) -> Verified:
    shutil.copyfile(path, stage.database)
    with suppress(FileNotFoundError):  # a store that was set aside may have commits only here
        shutil.copyfile(f"{path}-wal", f"{stage.database}-wal")
    if not sound_format(stage.database, thorough=True):
        raise invalid("it is not a rigd store")
    async with own_store(stage, config) as store:
        service = Service(stage, config, store)
        async with service.on_stop:
            asked = "audit.verify", b"{}", None
            [outcome] = await service.part(Dispatcher).run([asked], Credentials(HUMAN))
    if isinstance(outcome, RigError):
        raise outcome
    verified = json.decode(outcome, type=Verified)
    if not verified.ok:
        raise invalid(verified.problems[0].message)
    return verified


async def _carry_over(home: Home, stage: Home, config: Config) -> tuple[int, list[str]]:
    """Going back in time must not revive what was revoked, or give a lost row's id to another.

    Returns how many working tokens could not be looked up in the old store, and the redactions
    that are undone.
    """
    try:
        with read_only(home.database) as old:
            [(salt, item_no, notice_no)] = old.execute("SELECT salt, item_no, notice_no FROM head")
            revoked = {d for (d,) in old.execute("SELECT digest FROM token WHERE state='revoked'")}
            ended = [id for (id,) in old.execute("SELECT id FROM authority WHERE state='revoked'")]
            redactions = old.execute(REDACTIONS).fetchall()
    except RigError, sqlite3.Error:  # it is lost or corrupt, which may be why it is restored
        salt = None

    def carry(tx: Tx) -> tuple[int, list[str]]:
        active = tx.find(Token, "state = 'active' ORDER BY no")
        if tx.head.salt != salt:
            return len(active), []
        tx.head.item_no = max(tx.head.item_no, item_no)
        tx.head.notice_no = max(tx.head.notice_no, notice_no)
        tx.keep_alive()
        for token in active:
            if token.digest in revoked:
                tokens.end(tx, token, "revoked")
        standing = "state = 'active' AND id IN (SELECT value FROM each(:ids)) ORDER BY id"
        for each in tx.find(Authority, standing, ids=ended):
            authority.end(tx, each, "revoked")
        undone = (
            json.decode(detail)["of"]
            for subject, digest, detail in redactions
            if (history := tx.rows("SELECT digest FROM event WHERE subject = :id", id=subject))
            and (digest,) not in history
        )
        return 0, list(dict.fromkeys(undone))

    async with own_store(stage, config) as store:
        return await store.writer.write(carry)


def swap(home: Home, stage: Home) -> str | None:
    """However this is interrupted, the home has one whole store: the old or the new."""
    _fold_in_wal(stage.database)
    sync(stage.database)
    kept = None
    if os.path.exists(home.database):
        folder = mkdtemp(prefix=time.strftime("rigd.db.before-%Y%m%d-%H%M%S-"), dir=home.path)
        kept = Home(folder).database
        os.link(home.database, kept)
        with suppress(FileNotFoundError):
            sync(shutil.copyfile(f"{home.database}-wal", f"{kept}-wal"))
        sync(folder)
        with suppress(sqlite3.Error):
            _fold_in_wal(home.database)
    for suffix in ("-wal", "-shm"):  # the old log would corrupt the new file
        with suppress(FileNotFoundError):
            os.unlink(home.database + suffix)
    sync(home.path)
    os.replace(stage.database, home.database)
    sync(home.path)
    return kept


def _fold_in_wal(path: str) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
