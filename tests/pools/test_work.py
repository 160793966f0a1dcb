"""`rigctl work` and `queue process`, with real processes."""

import json
import os
import pty
from contextlib import suppress

import pytest

from rigctl.work import output
from rigctl.work.commands import Ended
from tests.pools.support import POOL, fill, rows, status
from tests.support.rig import refused, until
from tests.support.tokens import with_token


@pytest.fixture
def engine():
    """The runner is a client, so one engine will do. The test of a crowd runs on both."""
    return 'retry_backoff = "0s"'


@pytest.fixture
def work(rig, tmp_path):
    def run(script, *options, source=POOL, **expected):
        return rig.cli_json(
            "work", source, *options, "--", "sh", "-c", script, cwd=tmp_path, **expected
        )

    return run


def test_a_rows_text_reaches_the_command_as_text(rig, work, tmp_path):
    body = "$(touch owned) `touch owned`; 'é\" \x1b[31m"
    fill(rig, [body, {"body": "Second", "n": 2}], prompt="Do this:")
    summary = work('cat; echo "$RIG_SEAT $RIG_ITEM $RIG_WORKER"; cp "$RIG_ITEM_FILE" row.json')
    first, second = rows(rig)
    assert (
        first.result["output"]
        == f"Do this:\n\n{body}\ntodo-worker@shop {first.id} {first.worker}\n"
    )
    assert second.result["output"].startswith('Do this:\n\nSecond\n\nData: {"n":2}\n')
    assert json.loads((tmp_path / "row.json").read_text())["data"] == {"body": "Second", "n": 2}
    assert (summary["done"], summary["left"]) == (2, 0) and not (tmp_path / "owned").exists()


def test_jobs_run_at_once_each_as_a_worker_of_its_own(rig, work):
    fill(rig, range(3))
    meet = 'touch "at-$RIG_WORKER"; until [ "$(ls at-* | wc -l)" -ge 3 ]; do sleep 0.01; done'
    assert work(meet, "-j", 3, "--timeout", "60s")["done"] == 3


def test_a_failure_is_retried_with_its_error_and_in_the_end_fails_the_run(rig, work):
    fill(rig, ["flaky", "broken"], max_retries=1)
    script = 'p=$(cat); case $p in flaky*"exit 3: oops") ;; *) echo oops >&2; exit 3; esac'
    summary = work(script, code=1)
    assert (summary["done"], summary["retried"], summary["failed"]) == (1, 2, 1)
    assert [(row.state, row.error) for row in rows(rig)][1] == ("exhausted", "exit 3: oops")
    assert work("true", code=1)["pool"]["unacknowledged"] == 1
    rig.lead.pool.requeue(POOL)
    assert work("true")["done"] == 1


def test_it_waits_out_a_backoff(live):
    live.stop()
    live.settings = 'retry_backoff = "200ms"'
    live.configure("")
    fill(live, ["a"])
    printed = live.cli("work", POOL, "--", "sh", "-c", '[ "$RIG_ATTEMPT" = 2 ]').stdout
    assert printed.startswith("retried ") and "1 done, 1 retried" in printed


def test_rows_that_can_never_run_fail_the_run(rig, work):
    fill(rig, [])
    needed = rig.create()
    rig.create(POOL, after=[needed])
    assert work("true")["left"] == 1
    rig.lead.queue.cancel(needed)
    assert work("true", code=1)["stranded"] == 1


@pytest.mark.parametrize("program", ["no-such-program", "./no-first-line"])
def test_a_command_that_cannot_run_costs_no_attempt(rig, tmp_path, program):
    (tmp_path / "no-first-line").write_text("echo hello")
    (tmp_path / "no-first-line").chmod(0o755)
    fill(rig)
    assert "cannot run" in rig.cli("work", POOL, "--", program, cwd=tmp_path, code=3).stderr
    assert {(row.state, row.failures) for row in rows(rig)} == {("pending", 0)}


def test_output_is_bounded_and_a_command_need_not_read_its_input(rig, work, tmp_path):
    fill(rig, ["x" * 500_000])
    work("head -c 30000000 /dev/zero | tee /dev/stderr; printf '\\377end'", "--logs", "logs")
    [row] = rows(rig)
    assert row.result["truncated"] and row.result["output"].endswith("\ufffdend")
    assert len(row.result["output"]) == output.TEXT_RESULT
    assert sorted(path.stat().st_size for path in (tmp_path / "logs").iterdir()) == [2**16, 2**22]


def test_the_runner_feeds_the_budget_and_stops_at_the_cap(rig, work):
    fill(rig, range(10), max_usd="0.30", max_retries=0)
    script = """echo '{"total_cost_usd": 0.1, "usage": {"input_tokens": 5}}'; [ "$(cat)" != 1 ]"""
    summary = work(script, code=1)
    assert (summary["done"], summary["failed"], summary["spent_usd"]) == (2, 1, 0.3)
    assert (summary["pool"]["paused_for"], summary["pool"]["tokens"]) == ("budget", 15)
    assert rows(rig)[0].result["total_cost_usd"] == 0.1


@pytest.mark.parametrize(
    "script", ["true", """echo '{"tokens": 5}' >"$RIG_USAGE_FILE" """, 'echo x >"$RIG_USAGE_FILE"']
)
def test_a_capped_pool_pauses_when_a_success_reports_no_cost(rig, work, script):
    fill(rig, max_usd=20)
    summary = work(script, code=1)
    assert (summary["done"], summary["left"], summary["pool"]["paused_for"]) == (1, 2, "no-cost")
    assert "reported no cost" in rig.read_notices("lead@shop")[0].text
    rig.lead.pool.resume(POOL)
    assert work('rigctl pool budget-add --item "$RIG_ITEM" --usd 0')["done"] == 2


def test_runs_of_unknown_cost_are_counted_and_ten_in_a_row_pause_a_capped_pool(rig, work):
    fill(rig, ["x"] * 3 + ["paid"] + ["x"] * 12, max_usd=20, max_retries=0)
    summary = work("""grep -q paid && echo '{"total_cost_usd": 1}' || kill -9 $$""", code=1)
    pool = summary["pool"]
    assert (summary["left"], pool["uncosted"], pool["paused_for"]) == (2, 13, "no-cost")
    assert "runs of unknown cost: 13" in rig.cli("pool", "status", POOL).stdout
    rig.lead.pool.resume(POOL)
    assert work("false", code=1)["left"] == 0


def test_a_run_that_the_budget_stops_says_what_is_left_and_how_to_go_on(rig):
    fill(rig, max_usd=1)
    command = POOL, "--", "echo", '{"total_cost_usd": 1}'
    for said in (rig.cli("work", *command).stdout, rig.cli("work", "-q", *command).stderr):
        assert f"Stopped with 2 left to do: {POOL} has spent $1.00 of its $1.00 budget." in said
        assert f"To go on: rigctl pool set {POOL} --max-usd N" in said


def test_a_run_whose_row_left_for_another_rig_is_still_its_pools_to_account_for(rig, work):
    fill(rig, ["a"], max_usd=5)
    rig.human.seat.add(["ops@far"])
    summary = work('rigctl queue fallback "$RIG_ITEM" --destination ops@far --reason theirs')
    assert (summary["moved"], summary["pool"]["paused_for"]) == (1, "no-cost")


def test_a_run_is_paid_for_even_if_its_pool_retires_meanwhile(rig, work):
    fill(rig, ["a"])
    retire = f"RIG_SEAT= RIG_WORKER= rigctl seat retire {POOL} --to dev@shop --as human"
    work(f"""echo '{{"usd": 1}}' >"$RIG_USAGE_FILE"; {retire}""", code=3)
    assert [(row["pool"], row["usd"]) for row in rig.view("spend")] == [(POOL, 1)]


def test_a_log_that_cannot_be_written_does_not_end_the_run(rig, tmp_path):
    fill(rig)
    logs = str(tmp_path / "logs")
    ran = rig.cli("work", POOL, "--logs", logs, "--", "rm", "-rf", logs)
    assert "3 done" in ran.stdout and "--logs: cannot write" in ran.stderr


@pytest.mark.parametrize(
    ("printed", "written", "cost"),
    [
        ('log\n{\n "total_cost_usd": 0.25\n}\nbye', "", (0.25, None)),
        ('[{"type": "init"}, {"total_cost_usd": 1e-7}]', "", (1e-7, None)),
        ('{"total_cost_usd": 1}\n{"total_cost_usd": 3}', "", (3, None)),
        (
            '{"total_cost_usd":1,"session_id":"a"}\n{"total_cost_usd":3,"session_id":"b"}',
            "",
            (4, None),
        ),
        ('{"result": {"total_cost_usd": 9}}\n{"total_cost_usd": null}', "", (None, None)),
        ('{"total_cost_usd": 9}', '{"usd": 0.1, "tokens": 1}\n{"usd": "0.2"}', (0.3, 1)),
        ('{"total_cost_usd": 9}', '{"tokens": 7}', (9, 7)),
    ],
)
def test_cost_is_read_from_output_or_the_usage_file(tmp_path, printed, written, cost):
    (tmp_path / "usage").write_text(written)
    found = output.cost_of(Ended(stdout=printed.encode()), tmp_path / "usage")
    assert (found.nanos and found.nanos / 1e9, found.tokens) == cost


def test_a_negative_cost_is_not_believed(tmp_path):
    with refused("invalid"):
        output.cost_of(Ended(stdout=b'{"total_cost_usd": -5}'), tmp_path / "none")


def test_a_stop_file_ends_the_run_after_the_row_in_hand(rig, work, tmp_path):
    fill(rig, stop_file=tmp_path / "STOP")
    summary = work("touch STOP")
    assert (summary["done"], summary["left"], summary["pool"]["paused_for"]) == (1, 2, "stop-file")


@pytest.mark.parametrize(
    ("move", "state"),
    [("handoff --to qa", "handed-off"), ("block --wake-after 2h", "blocked"), ("complete", "done")],
)
def test_a_command_may_move_its_own_row_and_then_finish_in_peace(rig, work, move, state):
    fill(rig, ["a"], lease="400ms")
    script = (
        f"""rigctl queue {move} "$RIG_ITEM"; sleep 0.3; echo '{{"total_cost_usd": 2}}'; exit 1"""
    )
    work(script)
    assert ([row.state for row in rows(rig)], status(rig).spent_usd) == ([state], 2)


def test_a_command_cannot_release_its_row_for_ever(rig, work):
    fill(rig, ["a"], max_retries=0)
    summary = work('rigctl queue unclaim "$RIG_ITEM"', code=1)
    assert (summary["moved"], summary["failed"]) == (5, 1)


def test_a_seats_parked_row_is_run_again_with_the_decision(rig, work):
    id = rig.create()
    ask = "block $RIG_ITEM --on human --summary Ship? --evidence-ref x --continuation Deploy"
    assert work(f"rigctl queue {ask}", source="dev")["moved"] == 1
    rig.human.queue.resolve(id, decision="Yes")
    assert work("cat", source="dev")["done"] == 1
    assert rig.item(id).result["output"].endswith("decided: Yes\n\nContinue with: Deploy\n")


def test_exit_zero_completes_a_row_only_with_its_evidence(rig, work):
    fill(rig, ["with", "without"], require=["report"], max_retries=0)
    work('if grep -qx with; then echo fine >"$RIG_ARTIFACTS/report"; fi', code=1)
    good, bad = rows(rig)
    assert (good.state, bad.state) == ("done", "exhausted")
    assert [artifact.name for artifact in rig.lead.artifact.list(good.id).items] == ["report"]
    assert bad.error.startswith("exit 0, but") and "report" in bad.error


def test_the_runner_holds_a_row_until_its_verdict(rig):
    fill(rig, ["a"], require=["report,verdict=qa"], lease="400ms")
    runner = rig.spawn("work", POOL, "--", "sh", "-c", 'echo fine >"$RIG_ARTIFACTS/report"')
    [row] = rows(rig)
    until(lambda: rig.lead.artifact.list(row.id).items)
    assert rig.item(row.id).state == "in-progress"
    rig.qa.queue.verdict(row.id, "pass")
    runner.communicate(timeout=60)
    assert (runner.returncode, rig.item(row.id).state) == (0, "done")


def test_commands_act_as_an_agent_and_never_as_a_person(rig, work):
    show = "rigctl queue whoami --json"
    for body, env in (("a", {"RIG_SEAT": "dev@shop"}), ("b", {"RIG_SEAT": "human@host"})):
        fill(rig, [body])
        work(show, env=env)
    fill(rig, ["c"])
    work(show, env={"RIG_TOKEN": with_token(rig, "human@host")[1].secret}, code=5)
    work(show, env={"RIG_TOKEN": with_token(rig, "qa@shop")[1].secret})
    assert [row.result["seat"] for row in rows(rig)] == ["dev@shop", "todo-worker@shop", "qa@shop"]
    work(show, source="qa", env={"RIG_SEAT": "dev@shop"}, code=5)
    work(show, source="human", code=1)


def test_process_runs_one_row_once(rig):
    id, other = rig.create(), rig.create()
    failed = rig.cli_json("queue", "process", id[-8:], "--", "false", code=1)
    assert (failed["item"]["state"], failed["item"]["failures"]) == ("pending", 1)
    rig.dev.queue.claim(id)
    rig.cli("queue", "process", id, "--", "true", code=4)
    assert rig.cli("queue", "process", id, "--takeover", "-q", "--", "true").stdout == f"{id}\n"
    assert (rig.item(id).state, rig.item(other).state) == ("done", "pending")


def test_a_terminal_gets_live_progress_in_which_rows_stay_text(rig):
    fill(rig, ["[/bold] \x1b]0;title\x07 [red]x"])
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "COLUMNS": "120"}
    runner = rig.spawn("work", POOL, "--", "sleep", "0.4", stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert runner.wait() == 0
    assert b"\x1b[2K" in screen and b"1 pending" in screen and b"1 done" in screen
    assert b"[/bold] \\x1b]0;title\\x07 [red]x" in screen and b"\x1b]" not in screen
