"""Metrics, shell completion and the service files."""

import os
import plistlib
import pty
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.docs import ROOT, blocks
from tests.support.rig import refused
from tests.support.tokens import http, with_token

PAGE = "docs/operating.md"


def scrape(rig, secret=None):
    text = http(rig, "GET", "/metrics", secret).read().decode()
    return {
        (sample.name, *(sample.labels[name] for name in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_follow_the_work(rig):
    rig.create("qa@shop")
    rig.claimed(tier="critical")
    rig.dev.queue.block(rig.claimed(), on="human", summary="Ship?", evidence_ref="notes.md")
    with refused("unknown_seat"):
        rig.create("nobody")
    http(rig, "GET", "/nowhere")
    rig.advance("20m")
    found = scrape(rig, with_token(rig, scope="read")[1].secret)
    states = ("pending", "in-progress", "blocked", "awaiting-runtime")
    assert [found["rigd_open_rows", "shop", state] for state in states] == [1, 1, 1, 0]
    assert found["rigd_overdue_rows", "shop"] == found["rigd_person_waits", "shop"] == 1
    assert found["rigd_oldest_ready_seconds", "shop"] == 1200
    assert found["rigd_undelivered_notices", "qa@shop"] == 1
    assert found["rigd_errors_total", "unknown_seat"] == 1
    assert found["rigd_request_seconds_count", "/v1/queue.create"] == 4
    assert found["rigd_events_total",] == rig.sql("SELECT count(*) FROM event")[0][0]
    assert "nowhere" not in str(found)
    page = (ROOT / PAGE).read_text()
    names = {re.sub("_(count|sum|bucket)$", "", key[0]) for key in found}
    assert {name for name in names if name.startswith("rigd") and f"`{name}`" not in page} == set()


def test_prometheus_is_not_loaded_until_a_scrape(fresh):
    daemon = fresh.spawn("run", program="rigd", env={"PYTHONPROFILEIMPORTTIME": "1"})
    for line in daemon.stderr:
        assert "prometheus_client" not in line
        if "is serving" in line:
            break
    daemon.terminate()
    assert "stopped" in daemon.communicate()[1]


def offered(rig, line):
    words = f"rigctl {line}"
    env = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    done = rig.cli(env=env | {"_RIGCTL_COMPLETE": "bash_complete"})
    assert done.stderr == ""
    return [entry.partition(",")[2] for entry in done.stdout.split()]


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_completion_offers_commands_seats_and_ids(rig):
    id, token = rig.create(), rig.human.token.issue(seat="dev").token.id
    entry = rig.lead.queue.inbox_drop("dev", body="Note").entry.id
    for line, expected in {
        "que": ["queue"],
        "queue handoff-": ["handoff-and-complete"],
        "queue create --dest": ["--destination"],
        "queue create --destination d": ["dev@shop"],
        "--as q": ["qa@shop"],
        "queue list --rig s": ["shop"],
        "queue create --priority u": ["urgent"],
        "queue claim ": [id[-8:]],
        "queue show qi": [id],
        "ack ": [id[-8:]],
        "--as dev queue inbox-deny ": [entry],
        "import fi": ["fi"],  # for the shell to complete as a file
        "token revoke ": [token],
        "view show esc": ["escalations"],
    }.items():
        assert offered(rig, line) == expected, line


def test_completion_is_silent_without_a_daemon_and_starts_none(fresh):
    assert offered(fresh, "queue claim ") == []
    assert fresh.pid is None


AT_A_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(rigctl completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload -U compinit; compinit -u; eval "$(rigctl completion zsh)"'),
    "fish": (["--no-config", "-i"], "rigctl completion fish | source"),
}


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(rig, shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    id = rig.create(body="A: $(touch owned), `touch owned` \x1b[2J")
    options, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", AT_A_TERMINAL, shell, *options],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        env=rig.environment(TERM="vt100"),
        cwd=tmp_path,
    ) as child:
        os.close(theirs)
        try:
            os.write(
                ours, f"{setup}\nrigctl queue fallb\t\t--reason x --destination qa@s\t\n".encode()
            )
            screen = b""
            while not re.search(rb"rigctl: |qitem-", screen):
                screen += os.read(ours, 4096)
        finally:
            child.kill()
            os.close(ours)
    assert rig.item(id).destination == "qa@shop", screen
    assert not (tmp_path / "owned").exists()


def test_the_launchd_file_runs_the_daemon():
    [text] = blocks(PAGE, "xml")
    job = plistlib.loads(text.encode())
    assert job["ProgramArguments"][-1].endswith('rigd" run') and job["RunAtLoad"]


def test_the_systemd_unit_runs_the_daemon():
    [text] = blocks(PAGE, "ini")
    unit = ConfigParser(interpolation=None)
    unit.read_string(text)
    assert unit["Service"]["ExecStart"].endswith("/rigd run") and unit["Install"]["WantedBy"]
