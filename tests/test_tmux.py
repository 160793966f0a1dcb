"""Nudges through a private tmux server: only the exact, live agent pane is typed into."""

import shlex
import shutil
import subprocess
import sys
import tempfile

import pytest

from rigd.wakes.tmux import LINE
from tests.support.rig import BIN, refused, until

pytestmark = [
    pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed"),
    pytest.mark.parametrize("engine", ["sqlite"], indirect=True),
]

AGENT = """
print("ready", flush=True)
while (line := input()) != "quit":
    print("got", repr(line), flush=True)
"""


class Tmux:
    def __init__(self, rig, socket):
        self.rig, self.socket = rig, socket

    def __call__(self, *arguments, check=True):
        command = ["tmux", "-f", "/dev/null", "-S", self.socket, *arguments]
        env = self.rig.environment(SHELL="/bin/sh")
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=check)
        return done.stdout.strip()

    def open(self, name, command):
        return self("new-session", "-dP", "-F#{pane_id}", "-x200", "-s", name, command)

    def screen(self, pane):
        return self("capture-pane", "-pJ", "-t", pane)

    def type(self, pane, line):
        self("send-keys", "-t", pane, line, "Enter")

    def ready(self, pane):
        until(lambda: "ready" in self.screen(pane).splitlines())
        return pane

    def agent(self, seat="dev@shop"):
        return self.ready(self.open(seat, seated(seat)))

    def shell_with_agent(self):
        pane = self.open("shell", "PS1= bash --norc")
        self.type(pane, "clear; " + seated("dev@shop"))
        return self.ready(pane)

    def nudges(self, pane):
        return self.screen(pane).count(f"got {LINE!r}")


def stand_in():
    return shlex.join([sys.executable, "-c", f"exec({AGENT!r})"])


def seated(seat):
    return f"{BIN}/rigctl seat run {seat} --tmux -- {stand_in()}"


@pytest.fixture
def tmux(rig):
    rig.restart("[notify]\ngather = 0\ndesktop = false")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        server = Tmux(rig, f"{folder}/tmux")
        yield server
        server("kill-server", check=False)


def route_is(rig, state):
    return until(lambda: next((r for r in rig.human.route.list().items if r.state == state), None))


def test_only_the_pane_of_the_exact_seat_is_nudged_and_with_one_fixed_line(rig, tmux):
    rig.human.seat.add(["dev@shop2"])
    other, pane = tmux.agent("dev@shop2"), tmux.agent()
    id = rig.create(body="!touch pwned")
    until(lambda: tmux.nudges(pane))
    assert tmux.screen(pane).splitlines() == ["ready", LINE, f"got {LINE!r}"]
    assert tmux.screen(other) == "ready"
    assert [row.id for row in rig.human.queue.undelivered().items] == [id]
    assert tmux("list-buffers") == ""


def test_the_line_does_nothing_in_a_shell(engine):
    done = subprocess.run(["sh", "-c", LINE], env={"PATH": "/bin"}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_dead_pane_is_given_up_and_the_server_lives(rig, tmux):
    pane = tmux.agent()
    tmux("set-option", "-g", "remain-on-exit", "on")
    tmux.type(pane, "quit")
    until(lambda: tmux("display", "-p", "-t", pane, "#{pane_dead}") == "1")
    rig.create()
    assert "no live pane" in route_is(rig, "off").error
    assert LINE not in tmux.screen(pane) and tmux("list-buffers") == ""


@pytest.mark.parametrize("how", ["respawned", "new server"])
def test_a_pane_id_that_is_reused_is_not_typed_into(rig, tmux, how):
    pane = tmux.agent()
    if how == "respawned":
        tmux("respawn-pane", "-k", "-t", pane, stand_in())
    else:
        tmux("kill-server")
        until(lambda: tmux("new", "-dP", "-F#{pane_id}", stand_in(), check=False) == pane)
    tmux.ready(pane)
    rig.create()
    assert "has left" in route_is(rig, "off").error
    assert tmux.screen(pane) == "ready"


def test_a_pane_that_is_now_a_shell_is_not_typed_into(rig, tmux):
    pane = tmux.shell_with_agent()
    tmux.type(pane, "quit")
    until(lambda: tmux("display", "-p", "-t", pane, "#{pane_current_command}") == "bash")
    rig.create()
    route_is(rig, "off")
    assert LINE not in tmux.screen(pane)


def test_a_suspended_agent_is_nudged_only_when_it_is_back(rig, tmux):
    pane = tmux.shell_with_agent()
    tmux("send-keys", "-t", pane, "C-z")
    until(lambda: "Stopped" in tmux.screen(pane))
    rig.create()
    assert "foreground" in route_is(rig, "failing").error
    assert LINE not in tmux.screen(pane)
    tmux.type(pane, "fg")
    until(lambda: tmux("display", "-p", "-t", pane, "#{pane_current_command}") != "bash")
    rig.advance("5s")
    until(lambda: tmux.nudges(pane))


@pytest.mark.parametrize(
    "command",
    [["copy-mode"], ["select-pane", "-d"], ["set-option", "-w", "synchronize-panes", "on"]],
    ids=["copy mode", "input off", "synchronized"],
)
def test_a_pane_where_keys_would_go_astray_is_left_alone(rig, tmux, command):
    pane = tmux.agent()
    tmux(command[0], "-t", pane, *command[1:])
    rig.create()
    route_is(rig, "failing")
    assert tmux.screen(pane) == "ready" and tmux("list-buffers") == ""


def test_a_running_agent_can_be_attached_and_detached(rig, tmux):
    shell, pane = tmux.open("shell", "sh"), tmux.ready(tmux.open("agent", stand_in()))
    attach = "route", "attach", "dev", "--socket", tmux.socket, "--pane"
    for wrong in (shell, "agent", "%99"):
        rig.cli(*attach, wrong, code=1)
    with refused("denied"):
        rig.qa.route.attach("dev", pane, tmux.socket)
    assert rig.cli(*attach, pane).stdout == f"dev@shop is nudged in pane {pane}\n"
    rig.create()
    until(lambda: tmux.nudges(pane))
    rig.cli("route", "detach", "dev")
    assert rig.human.route.list().items == []


def test_seat_run_says_so_when_it_is_not_in_tmux(rig):
    assert "inside a tmux" in rig.cli("seat", "run", "dev", "--tmux", "--", "true", code=1).stderr
