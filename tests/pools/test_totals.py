"""The running totals that keep reads of a pool and its spend apart from its history."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from rigd.domain import pools
from rigd.store import migrations
from tests.pools.support import POOL, fill, status, take


def counts(rig):
    pool = status(rig)
    return pool.done, pool.failed, pool.unacknowledged, pool.canceled, pool.passed_on, pool.pending


def test_totals_follow_every_ending_and_agree_with_a_recount(rig):
    fill(rig, "abcdefgh", mission="launch")
    worker = rig.client("dev@shop", "w1")
    done, passed, *ids = (row.id for row in take(rig, count=8).items)
    for id in (done, done, passed):
        worker.pool.budget_add(item=id, usd=1, tokens=2)
    rig.qa.pool.budget_add(item=done, tokens=1)
    rig.qa.pool.budget_add(POOL, usd=1)
    worker.queue.complete(done)
    worker.queue.handoff(passed, to="qa")
    for id in ids[:4]:
        worker.queue.fail(id, error="no")
    for id in ids[4:]:
        rig.human.queue.cancel(id)
    assert counts(rig) == (1, 4, 4, 2, 1, 0)
    rig.cli("ack", ids[0], ids[1], "--as", "lead@shop")
    rig.lead.queue.requeue(ids[1])
    rig.lead.queue.requeue(ids[2], destination="qa")
    rig.lead.queue.requeue(ids[4])
    assert counts(rig) == (1, 2, 1, 1, 1, 2)
    spend = rig.view("spend")
    assert [(r["seat"], r["mission"], r["usd"], r["tokens"], r["items"]) for r in spend] == [
        ("dev@shop", "launch", 3, 6, 2),
        ("qa@shop", None, 1, 0, 0),
        ("qa@shop", "launch", 0, 1, 1),
    ]
    rig.write(pools.refresh)
    assert (counts(rig), rig.view("spend")) == ((1, 2, 1, 1, 1, 2), spend)


def test_a_redacted_mission_leaves_the_totals_and_its_money_stays(rig):
    id = rig.claimed(mission="a-secret-codename")
    rig.dev.pool.budget_add(item=id, usd=2)
    rig.human.audit.redact(id)
    [row] = rig.view("spend")
    assert row["usd"] == 2 and "secret" not in str(row["mission"])


def test_a_lease_that_lapses_with_no_cost_is_a_run_of_unknown_cost_once(rig):
    fill(rig, ["a", "b"], max_usd=5, lease="1m")
    silent, paid = take(rig, count=2).items
    worker = rig.client("dev@shop", "w1")
    worker.pool.budget_add(item=paid.id, usd=1)
    rig.advance("2m")
    worker.pool.no_cost(silent.id, succeeded=False)  # its runner was only frozen
    assert (status(rig).uncosted, status(rig).paused) == (1, False)


def test_reading_a_pool_or_the_spend_touches_no_history():
    spend = (Path(__file__).parents[2] / "views/spend.sql").read_text()
    with closing(sqlite3.connect(":memory:")) as store:
        store.executescript(migrations.script("sqlite", 0))
        plans = [
            step[-1]
            for sql in (pools.CENSUS, spend)
            for step in store.execute(f"EXPLAIN QUERY PLAN {sql}", {"pool": POOL, "rig": None})
        ]
    large = [step for step in plans if re.search(r"\b(item|spend|event)\b", step)]
    assert large and all("item_by_lane" in step for step in large)
