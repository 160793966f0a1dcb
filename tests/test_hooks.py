"""`rig-hook`, run as a process with the input that each client documents."""

import json
import os
import signal
import subprocess
import sys

import pytest

from rigd.domain import notices
from tests.support.rig import until

COMMON = {"session_id": "5f3c", "transcript_path": "/tmp/5f3c.jsonl", "cwd": "/tmp"}
TOOL = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": {"stdout": "é"}}
CLAUDE = {
    "start": {"hook_event_name": "SessionStart", "source": "startup"},
    "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Go on"},
    "tool": {"hook_event_name": "PostToolUse", "tool_use_id": "t1", **TOOL},
    "stop": {"hook_event_name": "Stop", "stop_hook_active": False, "background_tasks": []},
}
GEMINI = {
    "start": {"hook_event_name": "SessionStart", "source": "startup"},
    "compact": {"hook_event_name": "PreCompress", "trigger": "manual"},
    "prompt": {"hook_event_name": "BeforeAgent", "prompt": "Go on"},
    "tool": {"hook_event_name": "AfterTool", **TOOL},
    "stop": {"hook_event_name": "AfterAgent", "stop_hook_active": False, "prompt_response": "Ok"},
}
INPUTS = {
    "claude": CLAUDE | {"idle": CLAUDE["stop"]},
    "codex": {e: given | {"transcript_path": None, "turn_id": "1"} for e, given in CLAUDE.items()},
    "gemini": {e: given | {"timestamp": "2030-01-31T09:00:00Z"} for e, given in GEMINI.items()},
}
one_engine = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)


def start(rig, event, client="claude", env=None, **given):
    reading, writing = os.pipe()
    os.write(writing, json.dumps(COMMON | INPUTS[client].get(event, {}) | given).encode())
    os.close(writing)
    env = {"RIG_SEAT": "dev@shop"} | (env or {})
    with open(reading) as stdin:
        return rig.spawn(event, program="rig-hook", env=env, stdin=stdin)


def hook(rig, event, client="claude", env=None, **given):
    """What the hook printed. It must exit 0, and leave standard error alone."""
    child = start(rig, event, client, env, **given)
    stdout, stderr = child.communicate(timeout=60)
    assert (child.returncode, stderr) == (0, "")
    return json.loads(stdout) if stdout else None


def context(rig, event, client="claude", **options):
    output = hook(rig, event, client, **options)
    text = output["hookSpecificOutput"]["additionalContext"]
    name = INPUTS[client][event]["hook_event_name"]
    assert output == {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    return text


def reason(rig, client="claude", **options):
    output = hook(rig, "stop", client, **options)
    assert output is None or output == {"decision": "block", "reason": output["reason"]}
    return output and output["reason"]


def holdups(client):
    """How many stops in a row are held up. This asks the daemon directly, to be quick."""
    return next(n for n in range(50) if not client.route.hook("stop").text)


@pytest.mark.parametrize("client", INPUTS)
def test_each_client_gets_the_brief_then_news_then_a_reason_to_carry_on(rig, client):
    held = rig.claimed(body="Migrate the orders table")
    assert "Migrate the orders table" in context(rig, "start", client)
    for event in ("prompt", "tool"):
        assert hook(rig, event, client) is None
        rig.lead.queue.update(held, note=f"Before the {event}")
        assert f"Before the {event}" in context(rig, event, client)
    assert held[-8:] in reason(rig, client)
    rig.dev.queue.complete(held)
    assert reason(rig, client) is None


@one_engine
def test_the_brief_comes_again_after_compaction(rig):
    rig.claimed(body="Migrate the orders table")
    assert "Migrate" in context(rig, "start", source="compact")
    assert hook(rig, "compact", "gemini") is None, "its output would be ignored"
    assert "Migrate" in context(rig, "prompt", "gemini")
    assert hook(rig, "prompt", "gemini") is None


@one_engine
def test_a_subagent_does_not_use_up_its_agents_notices(rig):
    id = rig.create()
    assert hook(rig, "tool", agent_id="a1") is None
    assert id[-8:] in context(rig, "tool")
    assert rig.lead.notice.trail(id).reached == "delivered"


@one_engine
def test_a_hook_whose_client_has_gone_leaves_the_notice_outstanding(rig):
    id = rig.create()
    child = rig.spawn("tool", program="rig-hook", env={"RIG_SEAT": "dev"}, stdin=subprocess.PIPE)
    child.stdout.close()
    child.stdin.close()
    assert child.wait() == 0
    assert rig.lead.notice.trail(id).reached == "stored"


@one_engine
def test_a_flood_is_one_short_message_with_no_control_characters(rig):
    for n in range(200):
        rig.create(body=f"\x1b[31m Task {n}")
    text = context(rig, "tool")
    assert "195 more rows are ready" in text and len(text) < 1000 and "\x1b" not in text
    assert hook(rig, "tool") is None


def test_long_notices_are_shown_whole_over_several_hooks(rig):
    id, seen = rig.claimed(), ""
    for n in range(12):
        rig.lead.queue.update(id, note=f"{'長' * 400} end {n}.")
    while (reply := rig.dev.route.hook("tool")).text:
        assert len(reply.text.encode()) < 5200
        rig.dev.notice.confirm(reply.notices)
        seen += reply.text
    assert [seen.count(f"end {n}.") for n in range(12)] == [1] * 12


def test_hooks_are_a_sign_of_life_for_their_own_workers_rows_only(rig):
    a, b = rig.client("dev@shop", "a"), rig.client("dev@shop", "b")
    a.queue.claim(rig.create(), lease="12m")
    silent = b.queue.claim(rig.create()).item.id
    for _ in range(3):
        rig.advance("10m")
        a.route.hook("tool")
    assert [row["id"] for row in rig.view("stuck")] == [silent]


def test_the_loop_guard_lets_a_stuck_agent_stop_until_it_makes_progress(rig):
    first, second = rig.claimed(), rig.claimed()
    assert holdups(rig.dev) == 3
    rig.dev.queue.heartbeat(first, note="Thinking")
    assert holdups(rig.dev) == 0
    rig.dev.queue.complete(second)
    assert holdups(rig.dev) == 3


def test_claiming_and_releasing_the_same_row_is_not_progress(rig):
    id, counts = rig.claimed(), []
    for _ in range(3):
        counts.append(holdups(rig.dev))
        rig.dev.queue.unclaim(id)
        counts.append(holdups(rig.dev))
        rig.dev.queue.claim(id)
    assert counts == [3, 3, 0, 0, 0, 0]


def test_notices_that_are_never_confirmed_cannot_hold_a_stop_up_for_ever(rig):
    rig.create()
    assert holdups(rig.dev) == 3


def test_parked_rows_and_other_workers_rows_let_an_agent_stop(rig):
    rig.dev.queue.block(rig.claimed(), wake_after="1h")
    rig.client("dev@shop", "b").queue.claim(rig.create())
    assert holdups(rig.dev) == 0


def test_a_pool_worker_drains_across_turns_until_the_pool_is_empty(rig):
    rig.lead.pool.init("chores", items=[f"Chore {n}" for n in range(12)])
    assert holdups(rig.dev) == 0, "it is not a worker of the pool until it claims from it"
    turns = 0
    while item := rig.dev.queue.claim(from_="chores").item:
        rig.dev.queue.complete(item.id)
        turns += "--from chores@shop" in (rig.dev.route.hook("stop").text or "")
    assert turns == 11
    rig.lead.pool.add("chores", items=["For another day"])
    assert holdups(rig.dev) == 0


def test_other_workers_progress_does_not_reset_the_guard(rig):
    rig.lead.pool.init("chores", items=[f"Chore {n}" for n in range(5)])
    counts = []
    for worker in (rig.dev, rig.qa):
        worker.queue.complete(worker.queue.claim(from_="chores").item.id)
        counts.append(holdups(rig.dev))
    assert counts == [3, 0]


def test_a_paused_pool_or_its_stop_file_lets_a_worker_stop(rig, tmp_path):
    stop = tmp_path / "STOP"
    rig.lead.pool.init("chores", items=["One", "Two"], stop_file=str(stop))
    rig.dev.queue.complete(rig.dev.queue.claim(from_="chores").item.id)
    stop.touch()
    assert reason(rig) is None
    stop.unlink()
    assert "chores@shop" in reason(rig)
    rig.lead.pool.pause("chores")
    assert reason(rig) is None


@one_engine
def test_with_rig_item_hooks_concern_that_row_alone(rig):
    mine, other = rig.claimed(body="Only this"), rig.create(body="Something else")
    env = {"RIG_ITEM": mine}
    text = context(rig, "start", env=env)
    assert "Only this" in text and other[-8:] not in text
    assert (hook(rig, "tool", env=env), reason(rig, env=env)) == (None, None)
    assert hook(rig, "idle", env=env) is None
    rig.lead.queue.update(mine, note="Mind the cache")
    assert "Mind the cache" in reason(rig, env=env)


def waiters(rig):
    return rig.listeners(notices.topic("dev@shop"))


@pytest.fixture
def idle(rig):
    """Start an idle waiter. Those that are left are ended afterwards."""
    rig.restart('[notify]\ngather = "50ms"')
    children = []

    def start_one(**env):
        children.append(start(rig, "idle", env=env))
        return children[-1]

    yield start_one
    for child in children:
        child.kill()
        child.wait()


def test_an_idle_claude_code_is_woken_by_exit_2_and_told_why(rig, idle):
    child = idle()
    until(lambda: waiters(rig))
    id = rig.create()
    stdout, stderr = child.communicate(timeout=60)
    assert (child.returncode, stdout) == (2, "") and id[-8:] in stderr
    assert rig.lead.notice.trail(id).reached == "delivered"


@one_engine
def test_each_worker_has_one_idle_waiter_the_latest(rig, idle):
    first, _ = idle(RIG_WORKER="a"), idle(RIG_WORKER="b")
    until(lambda: waiters(rig) == 2)
    second = idle(RIG_WORKER="a")
    assert (first.communicate(timeout=60), first.returncode) == (("", ""), 0)
    until(lambda: waiters(rig) == 2)
    assert second.poll() is None


@one_engine
def test_an_idle_waiter_ends_with_its_client(rig, idle):
    child = idle()
    until(lambda: waiters(rig))
    child.stderr.close()
    assert child.wait(60) == 0


@one_engine
def test_an_idle_waiter_whose_client_has_died_uses_up_no_notice(rig, idle):
    client = subprocess.Popen(["true"])
    client.wait()
    id = rig.create()
    assert idle(CLAUDE_PID=str(client.pid)).wait(60) == 0
    assert rig.lead.notice.trail(id).reached == "stored"


def test_an_idle_pool_worker_is_woken_when_its_pool_has_rows_again(rig, idle):
    rig.lead.pool.init("chores", items=["Flaky"])
    rig.dev.queue.fail(rig.dev.queue.claim(from_="chores").item.id, retry=True)
    assert reason(rig) is None
    child = idle()
    until(lambda: waiters(rig))
    rig.advance("1m")
    assert "--from chores@shop" in child.communicate(timeout=60)[1]


@one_engine
def test_an_idle_waiter_outlasts_a_restart_of_the_daemon(rig, idle):
    child = idle()
    until(lambda: waiters(rig))
    rig.restart()
    rig.create()
    assert child.wait(60) == 2


@one_engine
@pytest.mark.parametrize(
    "env",
    [
        {"RIG_SEAT": ""},
        {"RIG_SEAT": "human"},
        {"RIG_SEAT": "nobody@shop"},
        {"RIG_ITEM": '"}'},
        {"RIG_TOKEN_FILE": "/missing"},
        {"RIG_HOME": "/dev/null/home"},
    ],
    ids=str,
)
def test_with_no_agent_seat_or_any_failure_a_hook_is_silent(rig, env):
    rig.create("human"), rig.create()
    assert [hook(rig, event, env=env) for event in ("start", "stop", "idle")] == [None] * 3
    assert len(rig.human.notice.wait(timeout=0).items) == 1


@one_engine
def test_a_stale_command_or_strange_input_never_blocks(rig):
    rig.create()
    assert hook(rig, "--old-flag") is None
    for given in ("not json", "[1]", "x" * 3_000_000):
        env = {"RIG_SEAT": "dev@shop"}
        child = rig.spawn("stop", program="rig-hook", env=env, stdin=subprocess.PIPE)
        assert (child.communicate(given), child.returncode) == (("", ""), 0)


def test_with_the_daemon_down_only_the_start_hook_starts_it(fresh):
    fresh.human.seat.add(["dev@shop"])
    fresh.stop()
    assert [hook(fresh, event) for event in ("stop", "tool", "prompt", "idle")] == [None] * 4
    assert hook(fresh, "start", env={"RIG_SEAT": ""}) is fresh.pid is None
    assert "You are dev@shop" in context(fresh, "start")


def test_a_stop_hook_gives_up_on_a_daemon_that_hangs(fresh):
    fresh.human.seat.add(["dev@shop"])
    os.kill(fresh.pid, signal.SIGSTOP)
    assert hook(fresh, "stop") is None


@one_engine
def test_a_hook_with_nothing_to_say_imports_next_to_nothing(rig):
    def imports(code):
        command = [sys.executable, "-X", "importtime", "-c", code, "tool"]
        env = rig.environment(RIG_SEAT="dev@shop")
        report = subprocess.run(command, env=env, input="{}", capture_output=True, text=True).stderr
        return {line.rpartition("|")[2].strip() for line in report.splitlines()}

    extra = imports("from rigctl.agents.hook import main; main()") - imports("pass")
    assert "rigctl.transport" in extra
    assert {name for name in extra if not name.startswith("rigctl")} <= {"_socket"}
