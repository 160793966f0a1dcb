"""The store's format, its migrations, and a store that is damaged or out of room."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from msgspec import structs

from rigctl.errors import Unavailable
from rigd.model.record import NOUNS
from rigd.store import migrations
from rigd.store.jobs import Job
from tests.support.rig import SEATS, refused

sqlite_only = pytest.mark.parametrize("engine", [""], ids=["sqlite"])

NEXT_FORMAT = """
ALTER TABLE item ADD COLUMN colour TEXT;
UPDATE item SET colour = 'red';
CREATE INDEX item_by_colour ON item (colour);
"""
# Opens the store with a later format on offer, and dies at the start of its nth statement.
MIGRATE = """
import asyncio, itertools, signal, sqlite3, sys
from pathlib import Path
from rigd.store import migrations, sqlite

path, schema, fatal = sys.argv[1:]
migrations.SCHEMA, steps, connect = Path(schema), itertools.count(1), sqlite3.connect

def doomed(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(lambda _: next(steps) == int(fatal) and signal.raise_signal(9))
    return db

async def main():
    engine = sqlite.SqliteEngine(path)
    await engine.open(print)
    await engine.close()

sqlite3.connect = doomed
asyncio.run(main())
"""


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


@sqlite_only
def test_a_migration_killed_at_any_step_leaves_the_store_wholly_old_or_wholly_new(rig, tmp_path):
    rig.claimed()
    rig.stop()
    path, schema = rig.home.database, shutil.copytree(migrations.SCHEMA, tmp_path / "schema")
    (schema / str(migrations.latest() + 1)).mkdir()
    (schema / str(migrations.latest() + 1) / "colour.sql").write_text(NEXT_FORMAT)
    old = dump(path)
    for step in count(1):
        ended = subprocess.run([sys.executable, "-c", MIGRATE, path, schema, str(step)]).returncode
        if ended == 0:
            break
        assert ended == -signal.SIGKILL
        assert dump(path) == old
    version, new = dump(path)
    assert step > NEXT_FORMAT.count(";") and version == old[0] + 1
    assert any("'red'" in line for line in new) and any("item_by_colour" in line for line in new)
    assert dump(f"{path}.format-{old[0]}.bak") == old

    with refused("store_too_new"):
        rig.start()
    assert dump(path) == (version, new)


@sqlite_only
def test_each_records_defaults_are_its_tables(rig):
    """Events leave defaults out, so a rebuild is exact only if the two agree."""
    for table, kind in NOUNS.items():
        columns = dict(rig.sql("SELECT name, dflt_value FROM pragma_table_info(:t)", t=table))
        assert set(columns) == set(kind.__struct_fields__), table
        for field in structs.fields(kind)[1:] if kind.chained else ():
            [(default,)] = rig.sql(f"SELECT {columns[field.name] or 'NULL'}")
            assert default == field.default or field.name == "no", (table, field.name)


@sqlite_only
def test_commits_are_synced_and_history_is_append_only(rig):
    rig.dev.queue.complete(rig.create())
    assert rig.write(lambda tx: tx.rows("PRAGMA synchronous")) == [(2,)]
    assert rig.write(lambda tx: tx.rows("PRAGMA journal_mode")) == [("wal",)]
    with closing(sqlite3.connect(rig.home.database, isolation_level=None)) as db:
        for edit in (
            "DELETE FROM event",
            "UPDATE event SET actor = 'qa@shop'",
            "UPDATE item SET state = 'pending', closed_at = NULL",
        ):
            with pytest.raises(sqlite3.IntegrityError):
                db.execute(edit)


@pytest.mark.parametrize("start", [0, 4096], ids=["header", "pages"])
def test_a_corrupt_store_is_reported_as_corrupt_and_left_alone(fresh, start):
    fresh.human.seat.add(list(SEATS))
    fresh.create()
    fresh.stop()
    path = Path(fresh.home.database)
    whole = path.read_bytes()
    path.write_bytes(damaged := whole[:start] + b"\xa5" * (len(whole) - start))
    assert fresh.cli_json("queue", "list", code=6)["error"]["code"] == "store_corrupt"
    assert path.read_bytes() == damaged


def fill_until_refused(rig):
    """Returns the rows that were acknowledged, and the refusal."""
    made = []
    with pytest.raises(Unavailable) as caught:
        for n in range(1000):
            made.append(rig.create(body=f"{n} " * 10_000))
    return made, caught.value


def assert_holds_exactly(rig, made):
    assert [item.id for item in rig.human.queue.list(limit=10_000).items] == made
    assert rig.human.audit.verify().ok


@sqlite_only
def test_a_full_disk_loses_nothing_and_the_daemon_recovers_when_space_returns(rig):
    [(pages,)] = rig.sql("PRAGMA page_count")
    rig.write(lambda tx: tx.rows(f"PRAGMA max_page_count = {pages + 100}"))
    made, refusal = fill_until_refused(rig)
    assert refusal.code == "disk_full" and made
    assert_holds_exactly(rig, made)
    rig.write(lambda tx: tx.rows("PRAGMA max_page_count = 1000000"))
    assert_holds_exactly(rig, [*made, rig.create()])


@sqlite_only
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_commit_that_the_system_refuses_is_not_acknowledged(live):
    pid, room = live.pid, os.path.getsize(f"{live.home.database}-wal") + (1 << 20)
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    made, refusal = fill_until_refused(live)
    assert "disk" in refusal.hint and made
    assert_holds_exactly(live, made)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    made.append(live.create())
    assert live.pid == pid
    live.kill()
    assert_holds_exactly(live, made)


def test_a_job_that_the_database_rejects_does_not_take_its_batch_with_it(rig):
    def seen(name):
        return Job(lambda tx: tx.put(NOUNS["presence"], name, {"seen_at": 1}))

    broken = Job(lambda tx: tx.append("event", ("seq",), (1,)))

    async def together():
        await rig.service.store.writer.submit([seen("a"), broken, seen("b")])

    rig.on_loop(together())
    assert broken.outcome.code == "internal"
    assert rig.sql("SELECT id FROM presence WHERE seen_at = 1 ORDER BY id") == [("a",), ("b",)]
