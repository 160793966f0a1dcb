"""`audit redact` at its edges: text that other features reword, and old copies of the store."""

import os
from pathlib import Path

import pytest

from tests.support.tamper import sound
from tests.test_redaction import SECRET, on_sqlite, tables_with_the_secret

SHORT = "hunter2"


def has_short_secret(rig):
    tables = "event", "notice", "reply"
    return any(SHORT in repr(rig.sql(f"SELECT * FROM {table}")) for table in tables)


@on_sqlite
def test_an_old_copy_of_the_store_is_named_and_goes_only_when_asked(live, tmp_path):
    id = live.create(body=SECRET)
    live.cli("backup", tmp_path / "backup")
    restored = os.path.dirname(live.cli_json("restore", tmp_path / "backup")["old_store"])
    migrated = Path(f"{live.home.database}.format-0.bak")
    migrated.write_text(SECRET)
    copies = [restored, str(migrated)]
    assert "--delete-copies" in live.cli("--as", "human", "audit", "redact", id).stdout
    assert live.human.audit.redact(id).old_copies == copies
    assert live.human.audit.redact(id, delete_copies=True, dry_run=True).deleted_files == copies
    assert all(map(os.path.exists, copies))
    live.human.audit.redact(id, delete_copies=True)
    files = [path for path in Path(live.home.path).rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)
    sound(live)


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_the_sqlite_store_that_was_moved_from_is_an_old_copy(rig):
    Path(rig.home.database).write_text(SECRET)
    assert rig.human.audit.redact(rig.create()).old_copies == [rig.home.database]
    assert "no longer the store" in rig.cli("doctor").stdout


@pytest.mark.parametrize("named", ["row", "authority"])
def test_the_note_that_revoked_an_authority_goes(rig, named):
    rig.restart("[runtimes.live]")
    id = rig.create(runtime_required=True)
    authority = rig.human.queue.bind_runtime(id, runtime="live").authority.id
    rig.human.queue.revoke_authority(id, note=SHORT)
    rig.human.audit.redact(id if named == "row" else authority)
    assert not has_short_secret(rig)
    sound(rig)


def test_a_short_observation_goes_from_the_row_that_it_was_a_repeat_of(rig):
    rig.lead.project.lease_acquire()
    for body in ("The first", SHORT):
        seen = rig.qa.stream.emit(body=body).item.id
        row = rig.lead.project.classify(seen, destination="dev", dedupe_key="same").item.id
    rig.human.audit.redact(seen)
    assert not has_short_secret(rig) and rig.item(row).body == "The first"
    sound(rig)


def test_why_a_pool_was_paused_goes_from_replies(rig):
    rig.lead.pool.init("chores", items=["a"])
    pause = {"name": "chores", "reason": f"It leaked {SECRET}", "key": "once"}
    rig.dev.pool.pause(**pause)
    rig.lead.pool.add("chores", items=["b"])
    rig.human.audit.redact("chores@shop")
    assert tables_with_the_secret(rig) == [] and rig.dev.pool.pause(**pause).pool.paused


def test_a_redacted_pool_still_obeys_its_stop_file(rig, tmp_path):
    rig.lead.pool.init("chores", items=["a"], prompt=SECRET, stop_file=tmp_path / "STOP")
    rig.human.audit.redact("chores@shop")
    (tmp_path / "STOP").touch()
    assert rig.dev.queue.claim(from_="chores").reason == "paused"


def test_a_mission_goes_from_what_was_spent_on_it(rig):
    id = rig.claimed(mission=SECRET)
    rig.dev.pool.budget_add(item=id, usd=1)
    rig.human.audit.redact(id)
    assert tables_with_the_secret(rig) == [] and SECRET not in repr(rig.view("spend"))
    sound(rig)


def test_a_pool_entrys_own_id_goes_from_replies(rig):
    rig.lead.pool.init("chores", items=[{"id": SECRET, "version": 1}])
    assert rig.lead.pool.add("chores", items=[{"id": SECRET, "version": 2}, "new"]).changed
    rig.human.audit.redact(rig.dev.queue.claim(from_="chores").item.id)
    assert tables_with_the_secret(rig) == []


@on_sqlite
def test_a_views_description_and_defaults_go_from_replies(rig):
    view = {"definition": f"-- {SECRET}\nSELECT :key AS id", "param": [f"key={SECRET}"]}
    rig.dev.view.register(name="keys", key="once", **view)
    rig.human.audit.redact("view:keys")
    assert tables_with_the_secret(rig) == []
    assert rig.dev.view.register(name="keys", key="once", **view).view.params == {}
