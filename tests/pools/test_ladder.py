"""A pool climbs the ladder as one, and sends one summary."""

import pytest

from tests.pools.support import POOL, fill, status, take
from tests.support.tamper import sound, tamper


def heard(rig, seat):
    return [notice.text for notice in rig.read_notices(seat)]


def test_unclaimed_rows_reach_the_maker_its_lead_and_a_person_once_each(rig):
    rig.human.seat.add(["lead@shop"], lead="qa")
    fill(rig, range(40))
    rig.advance("14m")
    assert heard(rig, "lead@shop") == []
    for span, seat in (("2m", "lead@shop"), ("45m", "qa@shop"), ("3h", "human@host")):
        rig.advance(span)
        [text] = heard(rig, seat)
        assert "rows ready: 40" in text and f"rigctl work {POOL}" in text
    rig.jump("2d")
    assert [heard(rig, seat) for seat in ("lead@shop", "qa@shop", "human@host")] == [[], [], []]

    rig.client("dev@shop", "w1").queue.complete(take(rig).item.id)
    assert status(rig).rung == 0
    assert rig.human.notice.list().items == []
    rig.advance("16m")
    assert len(heard(rig, "lead@shop")) == 1


def test_a_pool_that_is_moving_does_not_climb(rig):
    fill(rig, range(40))
    for _ in range(12):
        rig.client("dev@shop", "w1").queue.complete(take(rig).item.id)
        rig.advance("10m")
    assert (status(rig).rung, heard(rig, "lead@shop"), heard(rig, "human@host")) == (0, [], [])


@pytest.mark.parametrize("cause", ["budget", "stop file", "was paused"])
def test_a_paused_pool_with_work_left_reaches_a_person_and_says_why(rig, tmp_path, cause):
    fill(rig, max_usd=1, stop_file=tmp_path / "STOP")
    if cause == "budget":
        rig.dev.pool.budget_add(POOL, usd=1)
    elif cause == "stop file":
        (tmp_path / "STOP").touch()
    else:
        rig.dev.pool.pause(POOL)
    for _ in range(7):  # asking in vain is not movement
        assert take(rig).reason == "paused"
        rig.advance("10m")
    [text] = heard(rig, "human@host")
    assert cause in text


def test_a_pool_with_nothing_ready_does_not_climb_until_a_row_is_due(rig):
    fill(rig, [], max_usd=0)
    rig.create(POOL, not_before=rig.clock.at("1h"), no_nudge=True)
    rig.advance("74m")
    assert status(rig).rung == 0
    rig.advance("2m")
    assert status(rig).rung == 1


def test_a_faster_tier_climbs_sooner_even_with_no_nudge(rig):
    fill(rig, [])
    rig.create(POOL, tier="critical", no_nudge=True)
    rig.advance("16m")
    assert status(rig).rung == 3


def test_rows_that_arrive_after_the_last_rung_climb_afresh(rig):
    fill(rig, [])
    id = rig.create(POOL, tier="critical")
    rig.advance("16m")
    rig.lead.queue.fallback(id, destination="dev")
    rig.advance("1s")
    fill(rig)
    rig.advance("16m")
    assert status(rig).rung == 1


def test_a_pool_sends_one_summary_to_its_maker_and_each_source(rig):
    fill(rig, range(20))
    rig.qa.queue.create(destination=POOL, body="One more")
    dev = rig.client("dev@shop", "w1")
    for row in take(rig, count=21).items:
        assert heard(rig, "lead@shop") == []
        dev.pool.budget_add(item=row.id, usd="0.10")
        (dev.queue.fail if row.body == "3" else dev.queue.complete)(row.id)
    for seat in ("lead@shop", "qa@shop"):
        [notice] = rig.read_notices(seat)
        assert notice.action and "20 done, 1 failed; $2.10 spent" in notice.text

    rig.lead.pool.requeue(POOL)
    assert rig.qa.notice.list().items == []
    dev.queue.complete(take(rig).item.id)
    [notice] = rig.read_notices("lead@shop")
    assert not notice.action and "21 done;" in notice.text


def test_the_summary_also_comes_when_the_last_row_is_rerouted(rig):
    fill(rig, ["a", "b"])
    first, last = take(rig, count=2).items
    rig.client("dev@shop", "w1").queue.complete(first.id)
    rig.human.queue.fallback(last.id, destination="qa")
    assert heard(rig, "lead@shop") == [f"{POOL} has drained: 1 done."]


def test_a_pool_that_is_rebuilt_from_history_counts_and_climbs_as_before(rig):
    fill(rig, max_usd=5, prompt="Go")
    id = take(rig).item.id
    rig.dev.pool.budget_add(item=id, usd=1)
    rig.client("dev@shop", "w1").queue.complete(id)
    before = status(rig)
    sound(rig)
    rig.stop()
    tamper(rig, "DELETE FROM pool", "DELETE FROM spend")
    rig.start()
    rig.human.audit.rebuild()
    assert status(rig) == before and rig.view("spend")[0]["usd"] == 1
    rig.advance("16m")
    assert status(rig).rung == 1
