"""Budgets, the stop file and pauses."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.pools.support import POOL, fill, lose_a_reply, one_engine, status, take
from tests.support.rig import refused, until
from tests.support.tokens import http
from tests.test_mcp import agent

READY = f"ready {POOL}"


def test_four_workers_report_forty_dollars_at_once(rig):
    fill(rig)

    def report(n):
        for _ in range(100):
            rig.client("dev@shop", f"w{n}").pool.budget_add(POOL, usd=0.1, tokens=3)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(report, range(4)))
    assert (status(rig).spent_usd, status(rig).tokens) == (40, 1200)
    assert [(row["usd"], row["tokens"]) for row in rig.view("spend")] == [(40, 1200)]


@pytest.mark.parametrize("usd", [-5, "-5", "abc", "nan", "inf", "1,50", "1e99", "1_0", "５"])
@one_engine
def test_an_amount_that_is_not_one_is_refused(rig, usd):
    fill(rig)
    with refused("invalid"):
        rig.dev.pool.budget_add(POOL, usd=usd)
    with refused("invalid"):
        rig.lead.pool.set(POOL, max_usd=usd)
    assert (status(rig).spent_usd, status(rig).max_usd) == (0, None)


def test_fractions_of_a_cent_add_up_and_a_lost_reply_counts_once(rig, monkeypatch):
    fill(rig)
    lost = lose_a_reply(monkeypatch, "pool.budget-add")
    for usd in (0.1 + 0.2, "$1.000000001", Decimal("0.004"), 1e-7, ".5"):
        rig.dev.pool.budget_add(POOL, usd=usd)
    assert lost and repr(status(rig).spent_usd) == "1.804000101"


def test_a_spent_budget_pauses_claims_and_work_in_flight_may_finish(rig):
    fill(rig, max_usd="0.30")
    id = take(rig).item.id
    assert not rig.dev.pool.budget_add(item=id, usd=0.1).pool.paused
    assert rig.dev.pool.budget_add(item=id, usd=0.2).pool.paused
    refusal = take(rig)
    assert (refusal.item, refusal.reason) == (None, "paused")
    assert "$0.30 of its $0.30" in refusal.detail
    with refused("paused"):
        rig.dev.queue.claim(rig.human.queue.list(state=["pending"]).items[0].id)
    assert rig.client("dev@shop", "w1").queue.complete(id).item.state == "done"
    [notice] = rig.read_notices("lead@shop")
    assert "budget" in notice.text and "--max-usd" in notice.text
    assert rig.lead.pool.resume(POOL).pool.paused_for == "budget"


def test_a_worker_cannot_lift_the_cap_and_a_waiter_goes_on_when_its_owner_does(rig):
    fill(rig, max_usd=0)
    with refused("denied"):
        rig.dev.pool.set(POOL, unset=["max-usd"])
    with ThreadPoolExecutor(1) as thread:
        waiter = thread.submit(take, rig, wait="60s")
        until(lambda: rig.listeners(READY))
        rig.lead.pool.set(POOL, unset=["max-usd"])
        assert waiter.result().item.body == "a"


def test_spend_is_shown_by_pool_seat_and_mission(rig):
    fill(rig, mission="launch")
    rig.dev.pool.budget_add(item=take(rig).item.id, usd=2)
    rig.qa.pool.budget_add("todo", usd=1, tokens=5)
    assert rig.dev.pool.budget_add(item=rig.claimed(mission="docs"), usd="0.25").pool is None
    assert [(r["pool"], r["seat"], r["mission"], r["usd"]) for r in rig.view("spend")] == [
        (POOL, "dev@shop", "launch", 2),
        (POOL, "qa@shop", None, 1),
        (None, "dev@shop", "docs", 0.25),
    ]


def test_an_agent_cannot_end_a_persons_pause(rig):
    fill(rig)
    rig.human.pool.pause(POOL, reason="Reviewing")
    rig.lead.pool.pause(POOL)
    with refused("human_required"):
        rig.lead.pool.resume(POOL)
    assert "Reviewing" in take(rig).detail
    rig.human.pool.resume(POOL)
    rig.dev.pool.pause(POOL)
    rig.dev.pool.resume(POOL)
    assert take(rig).item


@one_engine
def test_a_stop_file_pauses_every_client(rig, tmp_path):
    stop = tmp_path / "STOP"
    rig.cli("pool", "init", POOL, "--stop-file", "STOP", cwd=tmp_path)
    fill(rig, "abcd")

    async def through_async_client():
        async with rig.async_client("dev@shop") as client:
            return await client.queue.claim(from_=POOL)

    async def through_mcp():
        async with agent(rig) as dev:
            return (await dev("claim", **{"next": True, "from": POOL})).get("reason")

    claims = (
        lambda: asyncio.run(through_mcp()),
        lambda: take(rig).reason,
        lambda: asyncio.run(through_async_client()).reason,
        lambda: rig.cli_json("queue", "claim", "--next", "--from", "todo")["reason"],
    )
    stop.touch()
    assert (status(rig).paused, status(rig).paused_for) == (True, "stop-file")
    assert [claim() for claim in claims] == ["paused"] * 4
    assert str(stop) in take(rig).detail
    stop.unlink()
    assert not status(rig).paused
    assert [claim() for claim in claims] == [None] * 4


def test_it_is_the_claimer_that_looks_for_the_stop_file(rig, tmp_path):
    stop = tmp_path / "STOP"
    fill(rig, stop_file=stop)
    stop.touch()  # on the daemon's machine

    def claim(**more):
        body = json.dumps({"from": POOL} | more)
        return json.load(http(rig, "POST", "/v1/queue.claim", body=body))

    unlooked = claim()
    assert (unlooked["item"], unlooked["look_for"]["path"]) == (None, str(stop))
    assert claim(looked={"/another/file": False})["item"] is None
    assert claim(looked={str(stop): False})["item"]["body"] == "a"


def test_a_waiting_claim_looks_again_for_the_stop_file(rig, tmp_path):
    stop = tmp_path / "STOP"
    fill(rig, [], stop_file=stop)
    with ThreadPoolExecutor(1) as thread:
        waiter = thread.submit(take, rig, wait="60s")
        until(lambda: rig.listeners(READY))
        stop.touch()
        fill(rig)
        until(lambda: rig.sql("SELECT 1 FROM pools WHERE paused_for = 'stop-file'"))
        assert status(rig).claimed == 0
        stop.unlink()
        assert waiter.result().item.body == "a"
    stop.touch()
    assert take(rig, wait="50ms").reason == "paused"


def test_a_repeated_claim_gets_its_row_again_whatever_the_stop_file_says(rig, tmp_path):
    fill(rig, stop_file=tmp_path / "STOP")
    first = take(rig, key="k")
    (tmp_path / "STOP").touch()
    assert first.item and take(rig, key="k") == first
