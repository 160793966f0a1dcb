"""Verifiers: where and how they run, and what happens when they misbehave."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rigd import config
from tests.support.rig import refused, until
from tests.support.tamper import sound


def verifier(script, **settings):
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    return (
        f"[verifiers.v]\ncommand = {json.dumps(['sh', '-c', script, 'sh', '{artifact}'])}\n"
        + "".join(lines)
    )


def row_checked_by(rig, script, **settings):
    rig.restart(verifier(script, **settings))
    return rig.claimed(require=["log,verifier=v"])


def put(rig, id, content=b"green", **fields):
    return rig.dev.artifact.put(id, "log", content=content, **fields).requirement


def held_until_released(tmp_path):
    """A script that writes its pid to `started`, then runs until `go` exists."""
    started, go = tmp_path / "started", tmp_path / "go"
    wait = f"until [ -e {go} ]; do sleep 0.01; done"
    return f"echo $$ >> {started}; {wait}; grep green", started, go


def is_running(pid):
    listing = os.popen(f"ps -o stat= -p {int(pid)}").read().strip()
    return bool(listing) and not listing.startswith("Z")


def test_it_gets_the_artifact_and_none_of_the_daemons_secrets(rig, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    script = 'cat - "$1" "$RIG_ARTIFACT" log; echo " $RIG_ITEM $RIG_ATTEMPT $PGPASSWORD."'
    id = row_checked_by(rig, script)
    standing = put(rig, id, b"$(x)")
    assert standing.state == "met" and standing.receipts[-1].output == f"{'$(x)' * 4} {id} 1 ."
    assert list(Path(rig.home.file("checks")).iterdir()) == []
    assert "receipt" not in [notice.kind for notice in rig.read_notices("dev@shop")]


def test_a_failure_keeps_the_end_of_the_output(rig):
    id = row_checked_by(rig, r"yes | head -c 5000000; printf 'the\0 end \377' >&2; exit 3")
    output = put(rig, id).receipts[-1].output
    assert output.endswith("the end �\nexit code 3") and len(output) < 5000


def test_a_timeout_fails_it_and_ends_all_that_it_started(rig):
    id = row_checked_by(rig, "sleep 300 & echo $!; wait", timeout=0.5)
    standing = put(rig, id)
    child, ending = standing.receipts[-1].output.splitlines()
    assert standing.state == "failed" and ending.startswith("timed out")
    until(lambda: not is_running(child))


def test_a_process_left_behind_does_not_hold_up_the_result(rig):
    standing = put(rig, row_checked_by(rig, "sleep 300 & echo $!"))
    assert standing.state == "met"
    until(lambda: not is_running(standing.receipts[-1].output))


def test_a_program_that_is_not_there_fails_and_says_so(rig):
    rig.restart('[verifiers.v]\ncommand = ["no-such-program"]')
    standing = put(rig, rig.claimed(require=["log,verifier=v"]))
    assert standing.state == "failed" and "no-such-program" in standing.receipts[-1].output


def test_it_runs_only_where_its_config_allows(rig, tmp_path):
    tree = tmp_path / "trees" / "one"
    tree.mkdir(parents=True)
    (tmp_path / "trees-not").mkdir()
    (tree / "out").symlink_to(tmp_path)
    id = row_checked_by(rig, "pwd -P", allow=[str(tree.parent)])
    for outside in (tmp_path, tree / "out", tmp_path / "trees-not"):
        with refused("directory_not_allowed"):
            put(rig, id, directory=outside)
    for missing in (None, tree / "gone"):
        with refused("invalid"):
            put(rig, id, directory=missing)
    assert rig.dev.artifact.list(id).items == []
    assert put(rig, id, directory=tree).receipts[-1].output == str(tree.resolve())

    id = row_checked_by(rig, "pwd -P", directory=str(tree))
    assert put(rig, id, directory=tmp_path).receipts[-1].output == str(tree.resolve())


def test_writes_go_on_while_it_runs_and_a_holder_that_left_is_told(rig, tmp_path):
    script, started, go = held_until_released(tmp_path)
    id = row_checked_by(rig, script)
    assert put(rig, id, wait=0).state == "checking"
    until(started.exists)
    rig.dev.queue.complete(rig.claimed())
    with refused("evidence_missing") as caught:
        rig.dev.queue.complete(id)
    assert "queue check" in caught.value.hint
    assert "checking" in rig.cli("queue", "check", id, "--wait", 0, code=7).stdout
    go.touch()
    assert "log was passed by v" in rig.dev.notice.wait(timeout=30).items[0].text
    assert len(started.read_text().split()) == 1
    rig.dev.queue.complete(id)


@pytest.mark.parametrize("meanwhile", ["replaced", "reclaimed"])
def test_a_pass_that_comes_too_late_counts_for_nothing(rig, tmp_path, meanwhile):
    script, started, go = held_until_released(tmp_path)
    id = row_checked_by(rig, script)
    put(rig, id, wait=0)
    until(started.exists)
    if meanwhile == "replaced":
        put(rig, id, b"red", wait=0)
    else:
        rig.dev.queue.unclaim(id)
        rig.dev.queue.claim(id)
    go.touch()
    until(lambda: not any(Path(rig.home.file("checks")).iterdir()))
    assert not rig.dev.queue.check(id).met
    with refused("evidence_missing"):
        rig.dev.queue.complete(id)
    sound(rig)


def test_a_pass_under_an_older_policy_must_be_earned_again(rig):
    id = row_checked_by(rig, "true")
    first = put(rig, id).receipts[-1]
    rig.restart(verifier("false"))
    with refused("evidence_missing"):
        rig.dev.queue.complete(id)
    second = rig.dev.queue.check(id).requirements[0].receipts[-1]
    assert (first.passed, second.passed) == (True, False) and first.policy != second.policy
    rig.restart("")
    with refused("unknown_verifier"):
        put(rig, id)


def test_a_repeated_put_runs_it_once_and_a_new_put_runs_it_again(rig, tmp_path):
    id = row_checked_by(rig, f"echo run >> {tmp_path}/runs; false")
    assert [put(rig, id, key=key).state for key in ("a", "a", "b")] == ["failed"] * 3
    assert len((tmp_path / "runs").read_text().split()) == 2


def test_a_stop_ends_it_and_the_callers_retry_runs_it_anew(live, tmp_path):
    script, started, go = held_until_released(tmp_path)
    live.configure(verifier(script))
    live.stop()
    id = live.claimed(require=["log,verifier=v"])
    with ThreadPoolExecutor() as threads:
        putting = threads.submit(put, live, id)
        first = until(lambda: started.exists() and started.read_text().split())[0]
        live.stop()
        until(lambda: not is_running(first))
        go.touch()
        assert putting.result(60).state == "met"
    assert len(live.dev.artifact.list(id).items) == 1


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_it_dies_with_the_daemon_and_the_next_daemon_runs_it_unasked(live, tmp_path):
    script, started, go = held_until_released(tmp_path)
    live.configure(verifier(script))
    live.stop()
    id = live.claimed(require=["log,verifier=v"])
    live.read_notices("dev@shop")
    put(live, id, wait=0)
    first = until(lambda: started.exists() and started.read_text().split())[0]
    live.kill()
    until(lambda: not is_running(first) and not any(Path(live.home.file("checks")).iterdir()))
    go.touch()
    assert "log was passed by v" in live.dev.notice.wait(timeout=30).items[0].text


def test_a_new_put_ends_the_run_of_the_one_before(rig, tmp_path):
    script, started, go = held_until_released(tmp_path)
    id = row_checked_by(rig, script)
    put(rig, id, b"red", wait=0)
    first = until(lambda: started.exists() and started.read_text().split())[0]
    put(rig, id, wait=0)
    until(lambda: len(started.read_text().split()) == 2)
    assert not is_running(first)
    go.touch()
    assert rig.dev.queue.check(id).met


@pytest.mark.parametrize("verb", ["unclaim", "cancel"])
def test_it_ends_with_its_claim(rig, tmp_path, verb):
    script, started, _ = held_until_released(tmp_path)
    id = row_checked_by(rig, script)
    put(rig, id, wait=0)
    pid = until(lambda: started.exists() and started.read_text().split())[0]
    getattr(rig.dev.queue, verb)(id)
    until(lambda: not is_running(pid))


def test_a_redaction_ends_it_and_removes_its_copy(rig, tmp_path):
    script, started, _ = held_until_released(tmp_path)
    id = row_checked_by(rig, script)
    put(rig, id, wait=0)
    until(started.exists)
    rig.human.audit.redact(id)
    assert list(Path(rig.home.file("checks")).iterdir()) == []
    assert rig.dev.queue.check(id).requirements[0].state == "missing"


@pytest.mark.parametrize(
    "toml",
    [
        "[verifiers.v]",
        "[verifiers.v]\ncommand = []",
        '[verifiers.v]\ncommand = "pytest -q"',
        verifier("true", timeout="soon"),
        verifier("true", allow=["relative"]),
        verifier("true", allow=["/a"], directory="/b"),
        '[runtimes.r]\nseats = ["dev"]',
        '[runtimes.r]\nexpires = "never"',
    ],
)
def test_a_bad_setting_stops_the_start(fresh, toml):
    fresh.configure(toml)
    with refused("bad_config"):
        config.load(fresh.home)
