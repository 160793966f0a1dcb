"""Runners and commands that are interrupted, killed or frozen."""

import itertools
import json
import os
import random
import signal
import sys
from collections import Counter
from contextlib import closing, suppress
from decimal import Decimal

import pytest

from tests.pools.support import POOL, fill, rows, status
from tests.support.rig import ClockedRig, until
from tests.support.tamper import sound

# A command with a child in its own group and, where orphans can be traced, one that left it.
LEAVER = "import os, time; os.setsid(); time.sleep(600)" if sys.platform == "linux" else ""
FAMILY = f"""
sleep 600 & a=$!
("{sys.executable}" -IS -c '{LEAVER}' & echo $! >leaver)
echo $$ $a $(cat leaver) >pids.new; mv pids.new pids; wait
"""


def alive(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False


@pytest.fixture
def spawn(tmp_path):
    """Start a runner in a process group of its own. None outlives the test."""
    runners = []

    def start(rig, script, *options, **more):
        command = "work", POOL, *options, "--", "sh", "-c", script
        runners.append(rig.spawn(*command, cwd=tmp_path, start_new_session=True, **more))
        return runners[-1]

    yield start
    for runner in runners:
        runner.kill()
        runner.communicate()


@pytest.fixture
def family(tmp_path):
    def pids():
        until((tmp_path / "pids").exists)
        return [int(pid) for pid in (tmp_path / "pids").read_text().split()]

    return pids


def all_end(pids):
    return until(lambda: not any(map(alive, pids)))


def test_a_runner_that_is_killed_leaves_no_orphans_and_no_files(fresh, spawn, family, tmp_path):
    fresh.human.pool.init(POOL, items=["a"])
    (scratch := tmp_path / "scratch").mkdir()
    runner = spawn(fresh, FAMILY, env={"TMPDIR": str(scratch)})
    pids = family()
    os.killpg(runner.pid, signal.SIGKILL)
    assert all_end(pids)
    until(lambda: not list(scratch.iterdir()))


@pytest.mark.parametrize(
    "report",
    [
        """echo '{"usd": 2}' >"$RIG_USAGE_FILE" """,
        """trap 'echo "{\\"total_cost_usd\\": 2}"; exit' TERM""",
    ],
)
def test_the_cost_of_a_run_is_recorded_when_its_runner_is_killed(fresh, spawn, family, report):
    fresh.human.pool.init(POOL, items=["a"], max_usd=1)
    runner = spawn(fresh, report + FAMILY)
    family()
    os.killpg(runner.pid, signal.SIGKILL)
    runner.communicate(timeout=60)  # the keeper has its standard error
    pool = fresh.human.pool.reclaim(POOL, older_than=0).pool
    assert (pool.spent_usd, pool.paused_for, pool.uncosted) == (2, "budget", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_releases_the_row_and_records_its_cost(fresh, spawn, family, number):
    fresh.human.pool.init(POOL, items=["a", "b"])
    runner = spawn(fresh, """trap 'echo "{\\"total_cost_usd\\": 1}"; exit 0' TERM""" + FAMILY)
    pids = family()
    os.killpg(runner.pid, number)
    assert "Interrupted" in runner.communicate(timeout=60)[0]
    assert runner.returncode == 128 + number and not any(map(alive, pids))
    assert [(row.state, row.failures) for row in rows(fresh)] == [("pending", 0)] * 2
    assert status(fresh).spent_usd == 1


def test_a_timeout_ends_even_a_command_that_ignores_it(fresh, spawn, family):
    fresh.human.pool.init(POOL, items=["a"], max_retries=0)
    runner = spawn(fresh, "trap '' TERM" + FAMILY, "--timeout", "1s")
    pids = family()
    assert runner.wait(60) == 1 and not any(map(alive, pids))
    assert [(row.state, row.error) for row in rows(fresh)] == [("exhausted", "timed out")]


def test_what_a_finished_command_left_running_is_ended(fresh, spawn, family):
    fresh.human.pool.init(POOL, items=["a"])
    assert spawn(fresh, FAMILY.replace("; wait", "")).wait(60) == 0
    assert not any(map(alive, family()))


def test_a_lost_claim_stops_the_command(fresh, spawn, family):
    fresh.human.pool.init(POOL, items=["a"])
    runner = spawn(fresh, FAMILY)
    pids = family()
    fresh.human.queue.cancel(rows(fresh)[0].id)
    assert runner.communicate(timeout=60)[0].startswith("lost ")
    assert not any(map(alive, pids))


def test_a_frozen_runners_command_ends_with_its_lease(fresh, spawn, family):
    fresh.human.pool.init(POOL, items=["a"], lease="1s")
    runner = spawn(fresh, FAMILY)
    pids = family()
    runner.send_signal(signal.SIGSTOP)
    assert all_end(pids)


def test_heartbeats_keep_a_row_through_a_restart_and_follow_waits_for_more(fresh, spawn, tmp_path):
    fresh.human.pool.init(POOL, items=["a"], lease="8s")
    runner = spawn(fresh, "touch started; until [ -e go ]; do sleep 0.01; done", "--follow")
    until((tmp_path / "started").exists)
    [row] = rows(fresh)
    fresh.kill()
    until(lambda: fresh.item(row.id).lease_expires_at != row.lease_expires_at)
    (tmp_path / "go").touch()
    until(lambda: status(fresh).done == 1)
    fresh.human.pool.add(POOL, items=["b"])
    until(lambda: status(fresh).done == 2)
    assert runner.poll() is None and [row.attempt for row in rows(fresh)] == [1, 1]


def test_a_row_that_kills_every_runner_ends_exhausted(fresh, spawn, tmp_path):
    fresh.human.pool.init(POOL, items=["poison"], lease="500ms", max_retries=1)
    for _ in range(2):
        runner = spawn(fresh, "read -r pid <runner; kill -9 $pid; sleep 600")
        (tmp_path / "runner").write_text(f"{runner.pid}\n")
        assert runner.wait(60) == -signal.SIGKILL
    assert spawn(fresh, "true").wait(60) == 1
    assert rows(fresh)[0].state == "exhausted"


# Row n costs n % 7 + 1 cents, each time that it runs.
PRICED = """
read -r n
echo "$RIG_ITEM $RIG_WORKER" >>ran
printf '{"total_cost_usd": 0.0%d, "by": "%s", "try": %d}' $((n % 7 + 1)) $RIG_WORKER $RIG_ATTEMPT
"""


def test_eight_workers_drain_two_thousand_rows_while_some_are_killed_and_some_frozen(
    live, spawn, tmp_path
):
    count, chance, names = 2000, random.Random(5), map("r{}".format, itertools.count())
    fill(live, range(count), lease="2s", max_retries=50)

    def enlist():
        name = next(names)
        return name, spawn(live, PRICED, "--json", "--worker", name)

    runners = dict(enlist() for _ in range(8))

    def freeze_a_holder():
        runner = runners[name := chance.choice(sorted(runners))]
        runner.send_signal(signal.SIGSTOP)
        held = live.human.queue.list(destination=POOL, state=["in-progress"]).items
        if any(row.worker.startswith(f"{name}-") for row in held):
            return runners.pop(name)
        runner.send_signal(signal.SIGCONT)
        return None

    frozen = []
    for turn in range(12):
        until(lambda turn=turn: status(live).done > turn * 50, timeout=120)
        runner = until(freeze_a_holder)
        if turn % 2:
            runner.kill()
        else:
            frozen.append(runner)
        runners.update([enlist()])
    until(lambda: status(live).done == count, timeout=240)
    for runner in frozen:  # their rows have gone to others by now
        runner.send_signal(signal.SIGCONT)
    summaries = [json.loads(r.communicate(timeout=60)[0]) for r in (*frozen, *runners.values())]
    assert sum(summary["lost"] for summary in summaries) > 0

    spent = Decimal(repr(status(live).spent_usd))
    sound(live)
    live.stop()
    with closing(ClockedRig(live.home.path, live.settings)) as store:
        store.start()
        ended = store.sql("SELECT id, state, worker, attempt, body, result FROM items")
        closings = store.sql("SELECT item_id FROM transitions WHERE state = 'done'")
        costs = store.sql("SELECT item_id, worker, nano_usd FROM costs")

    assert len(ended) == len(closings) == count and any(row[3] > 1 for row in ended)
    for _, state, worker, attempt, _, result in ended:  # the result is its last holder's
        result = json.loads(result)
        assert (state, result["by"], result["try"]) == ("done", worker, attempt)

    # Each result's run is paid for, and no run twice. One that is ended early may not print.
    ran = Counter(tuple(line.split()) for line in (tmp_path / "ran").read_text().splitlines())
    paid = Counter((id, worker) for id, worker, _ in costs)
    assert Counter((id, worker) for id, _, worker, *_ in ended) <= paid <= ran
    assert (ran - paid).total() <= 6
    cents = {id: int(body) % 7 + 1 for id, *_, body, _ in ended}
    owed = sum(cents[id] for id, _ in paid.elements())
    assert spent * 100 == owed and sum(nanos for *_, nanos in costs) == owed * 10**7
