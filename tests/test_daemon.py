"""The daemon as a process: starting, staying single, stopping and logging."""

import json
import os
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from rigctl import process
from rigd import logs
from tests.support.rig import Rig, refused, until


def error_of(rig, *arguments, code=6, **options):
    return rig.cli_json(*arguments, code=code, **options)["error"]


def test_start_status_and_stop(fresh):
    assert error_of(fresh, "daemon", "status")["code"] == "not_running"
    assert error_of(fresh, "queue", "list", env={"RIG_AUTOSTART": "0"})["code"] == "not_running"
    assert fresh.pid is None
    daemon = fresh.cli_json("daemon", "start", env={"RIG_AUTOSTART": "0"})["daemon"]
    assert (daemon["pid"], daemon["store"]) == (fresh.pid, fresh.home.database)
    assert fresh.cli_json("daemon", "status")["daemon"] == daemon
    modes = {stat.S_IMODE(path.stat().st_mode) for path in Path(fresh.home.path).glob("rigd.*")}
    assert modes == {0o600}
    assert fresh.cli_json("daemon", "stop") == {"stopped": True, "pid": daemon["pid"]}
    assert fresh.cli_json("daemon", "stop")["stopped"] is False
    assert not os.path.exists(daemon["socket"])
    assert fresh.cli("daemon", "logs", "-n", "1").stdout.endswith("stopped\n")


def test_many_first_commands_at_once_share_one_daemon(fresh):
    children = [fresh.spawn("seat", "add", f"s{n}@shop") for n in range(8)]
    assert [(child.communicate()[1], child.returncode) for child in children] == [("", 0)] * 8
    assert len(fresh.human.seat.list().items) == 9
    assert Path(fresh.home.log).read_text().count("is serving") == 1


def test_a_second_daemon_is_refused_and_leaves_the_first_alone(fresh):
    pid = fresh.human.daemon.status().daemon.pid
    second = fresh.spawn("run", program="rigd")
    assert "already_running" in second.communicate()[1] and second.returncode == 4
    assert fresh.cli_json("daemon", "status")["daemon"]["pid"] == pid == fresh.pid


def test_the_next_command_replaces_a_killed_daemon(live):
    id = live.create()
    live.kill()
    assert live.cli_json("queue", "show", id)["item"]["id"] == id


def test_a_stale_pid_file_never_gets_another_process_signalled(fresh):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        Path(fresh.home.lock).write_text(f"{bystander.pid}\n")
        assert error_of(fresh, "daemon", "status")["code"] == "not_running"
        assert fresh.cli_json("daemon", "stop")["stopped"] is False
        assert fresh.cli_json("daemon", "start")["daemon"]["pid"] != bystander.pid
        fresh.cli("daemon", "stop")
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_a_frozen_daemon_is_not_responding_and_is_never_replaced(fresh):
    pid = fresh.human.daemon.status().daemon.pid
    os.kill(pid, signal.SIGSTOP)
    for command in (("queue", "list"), ("daemon", "status")):
        assert error_of(fresh, *command, env={"RIG_TIMEOUT": "0.1"})["code"] == "not_responding"
    assert fresh.pid == pid
    assert fresh.cli_json("daemon", "stop") == {"stopped": True, "pid": pid}


def test_a_daemon_whose_socket_was_deleted_is_not_responding(fresh):
    daemon = fresh.human.daemon.status().daemon
    os.unlink(daemon.socket)
    error = error_of(fresh, "daemon", "status")
    assert error["code"] == "not_responding" and str(daemon.pid) in error["message"]


@pytest.mark.parametrize(
    ("toml", "cause"),
    [("pulse = = 3", "line 2"), ('atuh = "token"', "atuh"), ("pulse='x'", "pulse")],
)
def test_a_broken_config_reaches_the_caller(fresh, toml, cause):
    fresh.configure(toml)
    error = error_of(fresh, "queue", "list", code=1)
    assert error["code"] == "bad_config"
    assert cause in error["message"] and fresh.home.config in error["message"]
    assert fresh.pid is None


def test_an_unforeseen_start_up_error_reaches_the_caller_and_the_doctor(fresh):
    with closing(sqlite3.connect(fresh.home.database)) as db:
        db.execute("CREATE TABLE seat (of_another_program)")
    error = error_of(fresh, "queue", "list")
    assert error["code"] == "start_failed" and "seat already exists" in error["message"]
    assert "could not start" in fresh.cli("doctor").stdout


def test_a_daemon_that_is_killed_as_it_starts_is_started_again(fresh, monkeypatch):
    real = process.RIGD
    monkeypatch.setattr(process, "RIGD", ("sh", "-c", "kill -9 $$"))
    with refused("start_failed") as always:
        fresh.human.seat.list()
    assert "signal 9" in always.value.message
    once = 'mkdir killed && kill -9 $$; exec "$@"'
    monkeypatch.setattr(process, "RIGD", ("sh", "-c", once, "sh", *real))
    assert fresh.human.daemon.status().daemon.pid == fresh.pid


def test_a_long_home_with_odd_characters_works(tmp_path):
    with closing(Rig(tmp_path / ("é ?#%" * 30) / ("x" * 200))) as rig:
        rig.cli("seat", "add", "dev@shop")
        socket = rig.cli_json("daemon", "status")["daemon"]["socket"]
        assert len(socket) < 104 and stat.S_IMODE(os.stat(Path(socket).parent).st_mode) == 0o700
        assert len(rig.human.seat.list().items) == 2


def test_a_home_that_cannot_be_made_is_named(fresh, tmp_path):
    (tmp_path / "file").touch()
    error = error_of(fresh, "queue", "list", env={"RIG_HOME": str(tmp_path / "file" / "home")})
    assert "file/home" in error["message"]


@pytest.mark.skipif(not os.path.exists("/proc/self/environ"), reason="there is no /proc")
def test_the_daemon_does_not_inherit_its_starters_identity(fresh):
    fresh.cli("queue", "list", env={"RIG_TOKEN": "rig_x", "RIG_SEAT": "human"}, code=5)
    variables = Path(f"/proc/{fresh.pid}/environ").read_text()
    assert not any(f"{name}=" in variables for name in process.CALLER_VARIABLES)


def test_a_foreground_daemon_stops_at_once_and_its_waiter_carries_on(fresh):
    daemon = fresh.spawn("run", program="rigd")
    assert "is serving" in daemon.stderr.readline()
    fresh.human.seat.add(["dev@shop", "lead@shop"])
    waiter = fresh.spawn("--as", "dev", "--json", "wait", "--timeout", "2m")
    until(lambda: fresh.human.seat.list().items[0].last_seen)
    daemon.send_signal(signal.SIGINT)
    assert "stopped" in daemon.communicate()[1] and daemon.returncode == 0
    id = fresh.create()
    assert json.loads(waiter.communicate()[0])["items"][0]["item_id"] == id


def test_the_log_rotates_and_standard_error_follows_it(fresh):
    script = f"""
import logging, os
from rigctl.home import Home
from rigd import logs
logs.set_up(Home(), background=True)
for n in range({logs.KEPT + 3}):
    os.write(2, b"noise" * {logs.LARGEST // 5} + b"\\n")
    logging.getLogger("rigd").info("line %d", n)
os.write(2, b"last words\\n")
"""
    subprocess.run([sys.executable, "-c", script], env=fresh.environment(), check=True)
    assert len(list(Path(fresh.home.path).glob("rigd.log*"))) == logs.KEPT + 1
    assert Path(fresh.home.log).read_text().endswith(f"line {logs.KEPT + 2}\nlast words\n")
    assert len(fresh.cli_json("daemon", "logs", "-n", "3")["lines"]) == 3
