"""The ladder, and the `stuck` view of it."""

import pytest

from rigd.queries.views import built_in
from tests.support.rig import refused


@pytest.fixture
def engine(engine):
    """With fewer pulses to commit, hours pass quickly."""
    return f'{engine}\npulse = "10m"'


def rungs(rig, id):
    """Whom each rung told, and of what."""
    history = rig.human.queue.transitions(id, limit=1000).items
    return [(e.detail["told"], e.detail["trouble"]) for e in history if e.kind == "escalated"]


def kinds(rig, seat):
    return [notice.kind for notice in rig.read_notices(seat)]


def stuck(rig):
    return {row["id"]: row["trouble"] for row in rig.view("stuck")}


def test_an_unclaimed_row_reminds_its_owner_then_its_source_then_a_person(rig):
    id = rig.create()
    rig.read_notices("dev@shop")
    steps = ("14m59s", "dev@shop"), ("44m59s", "lead@shop"), ("2h59m59s", "human@host")
    for almost, seat in steps:
        rig.advance(almost)
        assert kinds(rig, seat) == []
        rig.advance("1s")
        assert kinds(rig, seat) == ["reminder" if seat == "dev@shop" else "stuck"]
    rig.advance("1d")
    assert rungs(rig, id) == [(seat, "unclaimed") for _, seat in steps]
    assert [kinds(rig, seat) for _, seat in steps] == [[], [], []]
    assert stuck(rig) == {id: "unclaimed"}


def test_a_claim_takes_a_row_off_the_ladder_and_withdraws_every_alarm(rig):
    id = rig.create()
    rig.advance("4h")
    rig.dev.queue.claim(id)
    assert stuck(rig) == {}
    assert rig.sql("SELECT seat FROM notice") == []


def test_a_seats_lead_is_told_before_the_source_and_of_a_remedy_that_it_may_use(rig):
    rig.human.seat.add(["dev@shop"], lead="qa@shop")
    id = rig.create()
    rig.advance("1h")
    assert rungs(rig, id)[1] == ("qa@shop", "unclaimed")
    assert rig.read_notices("qa@shop")[0].text.endswith(f"update {id[-8:]} --note TEXT")


def test_the_top_rung_is_the_person_who_asked_for_the_work(rig):
    rig.human.seat.add(["owner@shop"], human=True)
    first = rig.client("owner@shop").queue.create(destination="lead", body="Release").item.id
    id = rig.lead.queue.handoff(first, to="dev").created.id
    rig.advance("4h")
    assert [seat for seat, _ in rungs(rig, id)] == ["dev@shop", "lead@shop", "owner@shop"]


def test_faster_tiers_climb_sooner_and_the_steps_can_be_set(rig):
    rig.restart('ladder = ["8m", "16m", "24m"]')
    fast, routine = rig.create(tier="fast"), rig.create()
    rig.advance("3m")
    assert (len(rungs(rig, fast)), len(rungs(rig, routine))) == (3, 0)


def test_a_silent_holder_is_flagged_and_one_that_only_adds_notes_is_not(rig):
    silent = rig.claimed()
    noting = rig.qa.queue.claim(rig.create("qa@shop")).item.id
    for _ in range(4):
        rig.advance("10m")
        rig.qa.queue.update(noting, note="Still at it")
    assert stuck(rig) == {silent: "silent"}
    assert (kinds(rig, "dev@shop"), kinds(rig, "qa@shop")) == (["reminder"], [])
    assert rig.dev.queue.complete(silent).item.state == "done"
    assert rig.qa.queue.complete(noting).item.state == "done"


def test_others_notes_do_not_hide_a_holders_silence(rig):
    id = rig.claimed()
    rig.advance("10m")
    rig.lead.queue.update(id, note="Any news?")
    rig.advance("5m")
    assert stuck(rig) == {id: "silent"}


def test_heartbeats_do_not_keep_an_overdue_row_from_a_person(rig):
    id = rig.claimed(tier="critical")
    for _ in range(40):
        rig.advance("50s")
        rig.dev.queue.heartbeat(id)
    assert rungs(rig, id) == [(seat, "overdue") for seat in ("dev@shop", "lead@shop", "human@host")]
    assert stuck(rig) == {id: "overdue"}


def test_a_reminder_repeats_a_decision_that_the_holder_never_read(rig):
    id = rig.claimed()
    rig.dev.queue.block(id, on="human", summary="Ship?", evidence_ref="PR 7", continuation="Tag it")
    rig.human.queue.resolve(id, decision="Yes, today")
    rig.advance("15m")
    [reminder] = rig.read_notices("dev@shop")
    assert "Yes, today" in reminder.text and "Tag it" in reminder.text


def test_rows_that_queue_behind_moving_work_climb_only_once_it_stops(rig):
    held, queued = rig.claimed(), rig.create()
    for _ in range(9):
        rig.advance("10m")
        rig.dev.queue.heartbeat(held)
    assert rungs(rig, queued) == []
    rig.advance("15m")
    assert stuck(rig) == {held: "silent", queued: "unclaimed"}


def test_a_seat_that_starts_moving_calms_the_alarm_over_its_queue(rig):
    first, second = rig.create(), rig.create()
    rig.advance("3h50m")
    rig.dev.queue.claim(first)
    rig.advance("10m")
    assert stuck(rig) == {}
    assert kinds(rig, "lead@shop") == kinds(rig, "human@host") == []
    assert [notice.item_id for notice in rig.dev.notice.list().items] == [second]


def test_rows_that_are_not_due_or_wait_for_live_work_do_not_climb(rig):
    later = rig.create(not_before=rig.clock.at("2h"))
    gated = rig.create("qa@shop", after=[later])
    rig.advance("2h14m")
    assert stuck(rig) == {}
    rig.advance("1m")
    assert (stuck(rig), rungs(rig, gated)) == ({later: "unclaimed"}, [])


def test_a_row_behind_a_failed_dependency_is_stuck_at_once_and_reaches_a_person(rig):
    first = rig.claimed()
    gated = rig.create("qa@shop", after=[first])
    rig.dev.queue.fail(first)
    assert stuck(rig) == {first: "failed", gated: "failed-dependency"}
    rig.advance("4h")
    assert rungs(rig, gated)[-1] == ("human@host", "failed-dependency")
    rig.lead.queue.requeue(first)
    assert stuck(rig) == {}


def test_a_wait_on_a_person_reminds_that_person_of_the_question_and_nobody_else(rig):
    first = rig.create("qa@shop")
    id = rig.create(after=[first])
    rig.dev.queue.block(id, on="human", summary="Ship it?", evidence_ref="PR 7")
    rig.lead.queue.cancel(first)
    rig.advance("4h")
    assert rungs(rig, id) == [("human@host", "undecided")] * 3
    [reminder] = rig.read_notices("human@host")
    assert "Ship it?" in reminder.text


def test_a_watchdogs_reminders_climb_only_while_they_go_unanswered(rig):
    job = rig.dev.watchdog.register(target="dev", message="Look again", every="10m").job
    id = rig.claimed()
    rig.dev.queue.block(id, on="external:the vendor", wake_watchdog=job.id)
    for _ in range(3):
        rig.advance("10m")
        rig.dev.notice.ack([id])
    assert rungs(rig, id) == []
    rig.advance("4h10m")
    assert rungs(rig, id)[-1] == ("human@host", "unanswered")


def test_after_a_long_sleep_one_rung_fires_and_not_all(rig):
    id = rig.create()
    rig.jump("3d")
    assert rungs(rig, id) == [("dev@shop", "unclaimed")]


def test_setting_the_clock_back_does_not_put_a_rung_off(rig):
    rig.lead.pool.init("chores", items=["Sweep"])
    rig.claimed(), rig.create("qa@shop")
    rig.advance("15m")
    rig.jump("8h", back=True)
    rig.advance("45m")
    assert [row["rung"] for row in rig.view("stuck")] == [2, 2, 2]


def test_a_timer_that_fires_is_no_sign_that_a_seats_queue_is_moving(rig):
    rig.dev.queue.block(rig.claimed(), wake_after="3h55m")
    queued = rig.create()
    rig.advance("4h")
    assert rungs(rig, queued)[-1] == ("human@host", "unclaimed")


def test_an_idle_day_wakes_nobody_and_sets_no_alarm(rig):
    rig.dev.queue.complete(rig.claimed())
    rig.read_notices("lead@shop")
    rig.advance("20m")  # to the time that the closed row would have climbed
    before = rig.sql("SELECT seq, due_at FROM head")
    rig.advance("1d")
    assert rig.sql("SELECT seq, due_at FROM head") == before == [(before[0][0], None)]
    assert rig.sql("SELECT seat FROM notice") == []


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_stuck_reads_no_closed_row_but_the_unacknowledged_failures(rig):
    plan = rig.sql(f"EXPLAIN QUERY PLAN {built_in()['stuck']}", rig=None, now=0)
    scans = [step for *_, step in plan if " item" in step]
    assert [step.rpartition(" ")[2] for step in scans] == ["item_open", "item_failures"]


def test_a_pool_climbs_as_one(rig):
    rig.lead.pool.init("chores", items=[f"Chore {n}" for n in range(30)])
    rig.advance("4h")
    assert stuck(rig) == {"chores@shop": "unclaimed"}
    assert kinds(rig, "human@host") == ["stuck"]
    rig.dev.queue.claim(from_="chores")
    assert (stuck(rig), rig.human.queue.whoami().waiting_on_you) == ({}, 0)


@pytest.mark.parametrize("how", ["its summary", "its name"])
def test_acknowledging_a_pool_acknowledges_its_failures(rig, how):
    rig.lead.pool.init("chores", items=["One", "Two"])
    for item in rig.dev.queue.claim(from_="chores", count=2).items:
        rig.dev.queue.fail(item.id)
    assert list(stuck(rig).values()) == ["failed", "failed"]
    with refused("denied"):
        rig.qa.notice.ack(["chores"])
    with refused("not_found"):
        rig.lead.notice.ack(["chore"])
    if how == "its summary":
        assert kinds(rig, "lead@shop") == ["drained"]
        rig.lead.notice.ack()
    else:
        assert rig.human.notice.ack(["chores"]).count == 2
    assert stuck(rig) == {}
