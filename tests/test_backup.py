"""Online backups, and restores that check before they replace."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

from rigd import restore
from tests.support.docs import run_page
from tests.support.rig import Rig, refused
from tests.support.tokens import bearer, with_token

sqlite_only = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)


def bodies(rig):
    return sorted(row.summary for row in rig.human.queue.list(all=True, limit=10_000).items)


def test_a_backup_taken_under_load_restores_elsewhere_with_its_artifacts(live, tmp_path):
    id, report, backup = live.claimed(), tmp_path / "report", tmp_path / "rig backup"
    report.write_bytes(os.urandom(1_500_000))
    live.cli("--as", "dev", "artifact", "put", id, report, "--name", "report")
    before, enough = bodies(live), Event()

    def write():
        while not enough.wait(0.005):
            live.dev.queue.handoff(live.claimed(body="During"), to="qa")

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(write)
        try:
            live.cli("--as", "human", "backup", backup)
        finally:
            enough.set()
        writer.result()
    assert backup.stat().st_mode & 0o777 == 0o600
    with closing(Rig(tmp_path / "elsewhere")) as other:
        other.cli("--as", "human", "restore", backup)
        assert set(before) <= set(bodies(other)) and other.human.audit.verify().ok
        got = other.cli("artifact", "get", id, encoding=None)
        assert got.stdout == report.read_bytes()


@sqlite_only
def test_a_restore_keeps_the_old_store_and_revives_no_token_or_id(live, tmp_path):
    live.create(body="Before")
    (_, leaked), (qa, _) = with_token(live), with_token(live, "qa@shop")
    live.cli("backup", tmp_path / "backup")
    lost = live.create(body="After")
    live.human.token.revoke(leaked.token.id)
    live.kill()  # so that the old store's last commits are only in its write-ahead log
    done = live.cli_json("restore", tmp_path / "backup")
    assert (bodies(live), done["doubtful_tokens"]) == (["Before"], 0)
    assert qa.queue.create(destination="dev", body="Anew").item.id[-8:] != lost[-8:]
    with refused("token_revoked"):
        bearer(live, leaked.secret).queue.list()
    assert live.human.audit.verify().ok
    live.cli("restore", done["old_store"])  # with the daemon running
    assert bodies(live) == ["After", "Before"]


@sqlite_only
def test_a_restore_revives_no_authority_and_names_the_redactions_that_it_undoes(live, tmp_path):
    live.configure("[runtimes.live]")
    live.stop()
    earlier, later, bound = live.create(), live.create(), live.create(runtime_required=True)
    live.human.queue.bind_runtime(bound, runtime="live")
    live.human.audit.redact(earlier)
    live.cli("backup", tmp_path / "backup")
    live.human.queue.revoke_authority(bound)
    lost = live.create()
    for id in (later, lost):
        live.human.audit.redact(id)
    assert live.cli("restore", tmp_path / "backup").stderr.endswith(f"again on: {later}\n")
    assert live.item(bound).state == "denied" and live.human.audit.verify().ok


@sqlite_only
def test_the_store_is_not_its_own_backup(live):
    pid = live.pid
    assert "the store itself" in live.cli("restore", live.home.database, code=1).stderr
    assert live.pid == pid


@sqlite_only
def test_a_corrupt_store_is_restored_over(live, tmp_path):
    live.create(body="Before")
    with_token(live)
    live.cli("backup", tmp_path / "backup")
    live.kill()
    for suffix in ("", "-wal"):
        Path(live.home.database + suffix).write_bytes(b"\xff" * 9000)
    assert "work again" in live.cli("restore", tmp_path / "backup").stderr
    assert bodies(live) == ["Before"]
    [kept] = Path(live.home.path).glob("rigd.db.before-*/rigd.db")
    assert kept.read_bytes() == b"\xff" * 9000


@sqlite_only
def test_a_bad_backup_is_refused_and_the_daemon_is_not_even_stopped(live, tmp_path):
    live.create(body="Honest")
    live.cli("backup", tmp_path / "good")
    good, bad, pid = (tmp_path / "good").read_bytes(), tmp_path / "bad", live.pid

    def edited(sql, start=good):
        bad.write_bytes(start)
        with closing(sqlite3.connect(bad)) as db:
            db.executescript(sql)
        return bad.read_bytes()

    for content, cause in (
        (b"", "not a backup"),
        (good[: len(good) // 2], "corrupt"),
        (good.replace(b"Honest", b"Forged"), "event"),
        (edited("UPDATE item SET destination = 'qa@shop'"), "destination"),
        (edited("PRAGMA user_version = 999"), "format 999"),
        (edited("CREATE TABLE other (a)", b""), "not a rigd store"),
        (edited("DROP TABLE token"), "cannot restore"),
    ):
        bad.write_bytes(content)
        error = live.cli_json("restore", bad, code=1)["error"]
        assert error["code"] == "bad_backup" and cause in error["message"], error
    assert (live.pid, bodies(live)) == (pid, ["Honest"])
    assert list(Path(live.home.path).glob("rigd.db.*")) == []


@sqlite_only
def test_a_swap_that_fails_at_its_last_step_leaves_the_old_store_whole(live, tmp_path, monkeypatch):
    stage = Rig(tmp_path / "stage").home
    live.cli("backup", tmp_path / "backup")
    os.rename(tmp_path / "backup", stage.database)
    live.create(body="After")
    live.kill()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(os, "replace", lambda *_: 1 / 0)
        restore.swap(live.home, stage)
    assert bodies(live) == ["After"]


def test_a_backup_replaces_no_file_unasked_and_needs_an_admin_token(rig, tmp_path):
    target = tmp_path / "backup"
    target.write_text("precious")
    rig.cli("backup", target, code=4)
    rig.cli("backup", target, "--force", env={"RIG_TOKEN": with_token(rig)[1].secret}, code=5)
    for path in (rig.home.database, tmp_path, tmp_path / "no" / "folder"):
        rig.cli("backup", path, "--force", code=1)
    assert target.read_text() == "precious" and not list(tmp_path.glob(".rigctl*"))
    rig.cli("--as", "human", "backup", target, "--force")
    assert target.stat().st_size > 1000


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_a_restore_never_overwrites_postgresql(rig, tmp_path):
    rig.cli("--as", "human", "backup", tmp_path / "export")
    rig.create(body="After")
    rig.cli("--as", "human", "restore", tmp_path / "export", code=4)
    with closing(sqlite3.connect(tmp_path / "file")) as db:
        db.execute("CREATE TABLE head (a)")
    assert "PostgreSQL" in rig.cli("restore", tmp_path / "file", code=1).stderr
    assert bodies(rig) == ["After"]


def test_the_guide_works(fresh, tmp_path):
    assert "Checked and restored" in run_page(fresh, "docs/operating.md", tmp_path)
