"""`rigctl doctor` names each fault with its fix, and changes nothing."""

import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.postgres import settings_for
from tests.support.relay import serving


def faults(rig, code=1, **env):
    """What is not ok, as `status check` to its message and fix."""
    report = rig.cli_json("doctor", code=code, env=env)
    found = {}
    for finding in report["findings"]:
        if finding["status"] != "ok":
            assert finding["fix"], finding
            key = f"{finding['status']} {finding['check']}"
            found[key] = f"{found.get(key, '')}{finding['message']}; {finding['fix']}\n"
    assert report["ok"] == (code == 0)
    return found


def test_a_new_machine_is_healthy_and_left_as_it_was(fresh, tmp_path):
    assert faults(fresh, 0, RIG_HOME=str(tmp_path / "new" / "home")) == {}
    assert not (tmp_path / "new").exists()


def test_a_running_daemon_is_healthy_until_work_is_stuck(rig):
    assert faults(rig, 0) == {}
    rig.dev.queue.fail(rig.claimed(), error="No")
    assert "stuck: 1; see rigctl view show stuck" in faults(rig, 0)["warn work"]
    assert "fix: see rigctl view show stuck" in rig.cli("doctor").stdout


def test_a_broken_config_is_found_without_a_daemon(fresh):
    fresh.configure("pluse = 3")
    assert "pluse" in faults(fresh)["fail config"]
    assert fresh.pid is None


def test_a_taken_port_and_a_missing_program_are_found(fresh):
    with serving(print) as taken:
        route = '[notify.routes.pager]\ncommand = ["no-such-pager"]'
        fresh.configure(f'listen = "{taken.removeprefix("http://")}"\n{route}')
        found = faults(fresh)
    assert "in use" in found["fail listen"] and "notify.routes.pager" in found["warn programs"]


@pytest.mark.parametrize("damage", ["header", "pages", "format"])
def test_a_store_that_cannot_be_used_is_found(fresh, damage):
    fresh.human.seat.add(["dev@shop"])
    fresh.stop()
    if damage == "format":
        with closing(sqlite3.connect(fresh.home.database)) as db:
            db.execute("PRAGMA user_version = 999")
    else:
        with open(fresh.home.database, "r+b") as store:
            store.seek(0 if damage == "header" else 4096 * 2)
            store.write(b"\xff" * 8192)
    assert ("upgrade" if damage == "format" else "restore") in faults(fresh)["fail store"]


def test_a_database_that_is_down_is_found_and_its_password_is_not_shown(fresh):
    with serving(print) as closed:
        place = closed.removeprefix("http://")
    found = faults(fresh, RIG_DATABASE_URL=f"postgresql://rig:hunter2@{place}/rig")
    assert place in found["fail store"] and "hunter2" not in str(found)


def test_a_database_named_only_by_a_variable_is_a_trap(fresh, database_url):
    assert "set database_url" in faults(fresh, 0, RIG_DATABASE_URL=database_url)["warn store"]
    fresh.configure(settings_for(database_url))
    assert faults(fresh, 0) == {}


def test_what_has_gone_stale_is_a_warning(fresh):
    fresh.human.seat.add(["dev@shop"])
    fresh.configure('pulse = "1m"')
    os.chmod(fresh.home.path, 0o755)
    Path(f"{fresh.home.database}.format-0.bak").touch()
    with open(fresh.home.log, "a") as log:
        log.write(
            "2001-01-01 00:00:00,000 ERROR long ago\n2999-01-01 00:00:00,000 ERROR it broke\n"
        )
    found = faults(fresh, 0)
    assert "rigctl daemon stop" in found["warn config"]
    assert "chmod 700" in found["warn home"] and "old copy" in found["warn home"]
    assert "day: 1; the latest: it broke" in found["warn log"]


def test_a_wrong_identity_and_a_frozen_daemon_are_found(fresh):
    fresh.human.seat.add(["dev@shop"])
    assert "did you mean dev@shop" in faults(fresh, RIG_SEAT="dve@shop")["fail caller"]
    assert "RIG_TOKEN is empty" in faults(fresh, RIG_TOKEN="")["fail caller"]
    os.kill(fresh.pid, signal.SIGSTOP)
    assert "not responding" in faults(fresh, RIG_TIMEOUT="0.1")["fail daemon"]


def test_hooks_of_a_copy_that_has_moved_are_found(fresh, tmp_path):
    fresh.cli("setup", "claude", cwd=tmp_path)
    assert faults(fresh, 0) == {}
    settings = tmp_path / "user" / ".claude" / "settings.json"
    settings.write_text(settings.read_text().replace("/rig-hook", "/gone/rig-hook"))
    assert "rigctl setup claude" in faults(fresh, 0)["warn agents"]
