"""Due times, watchdogs, and clocks that jump."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rigctl.durations import milliseconds, spell
from tests.support.rig import refused


def test_a_row_is_held_back_until_it_is_due(rig):
    id = rig.create(not_before=rig.clock.at("1h"))
    rig.advance("59m")
    assert rig.read_notices("dev@shop") == []
    with refused("not_due"):
        rig.dev.queue.claim(id)
    rig.advance("1m")
    assert [notice.item_id for notice in rig.read_notices("dev@shop")] == [id]
    assert rig.dev.queue.claim(next=True).item.id == id


def test_an_expired_row_cannot_be_completed_even_before_the_alarm_rings(rig):
    id = rig.claimed(expires_at=rig.clock.at("2s"))
    rig.clock.ms += 2000
    with refused("already_closed"):
        rig.dev.queue.complete(id)
    assert rig.item(id).state == "expired"
    assert [notice.kind for notice in rig.read_notices("lead@shop")] == ["outcome"]


def test_a_row_past_its_deadline_is_flagged_and_kept(rig):
    late, timely = rig.claimed(tier="critical"), rig.claimed()
    rig.advance("16m")
    assert [item.id for item in rig.lead.queue.overdue().items] == [late]
    assert {row["id"]: row["status"] for row in rig.view("pickup")}[late] == "stalled-after-claim"
    assert rig.item(timely).holder == rig.item(late).holder == "dev@shop"
    assert rig.dev.queue.complete(late).item.state == "done"


def test_the_real_alarm_rings(live):
    id = live.claimed()
    live.dev.queue.block(id, wake_after="100ms")
    assert [notice.kind for notice in live.dev.notice.wait(timeout=60).items] == ["woken"]


def test_a_clock_that_jumps_reclaims_nothing_and_fires_each_wake_once(rig):
    rig.lead.pool.init("chores", items=list(range(9)), lease="1h")
    leased = [item.id for item in rig.dev.queue.claim(from_="chores", count=9).items]
    leased.append(rig.dev.queue.claim(rig.create(), lease="1h").item.id)
    parked = rig.claimed()
    rig.dev.queue.block(parked, wake_after="30m")
    rig.lead.watchdog.register(target="qa", message="Look at the board", every="1m")

    rig.jump("8h")
    assert len(rig.read_notices("qa@shop")) == 1
    rig.jump("1h", back=True)
    assert rig.read_notices("qa@shop") == []
    rig.advance("1m")
    assert len(rig.read_notices("qa@shop")) == 1

    assert rig.history(parked).count("woken") == 1
    for id in leased:
        assert rig.item(id).waiting.on == "holder"
        assert rig.item(id).lease_expires_at == rig.clock.at("59m")
        rig.dev.queue.complete(id)
    history = rig.history(leased[0])
    assert history[:2] + history[-1:] == ["created", "claimed", "completed"]


def test_time_with_the_daemon_down_does_not_count_against_a_holder(rig):
    id = rig.dev.queue.claim(rig.create(tier="fast"), lease="10m").item.id
    rig.advance("4m")
    rig.stop()
    rig.clock.ms += milliseconds("2d", "span")
    rig.start()
    item = rig.item(id)
    assert rig.clock.at("6m") <= item.lease_expires_at <= rig.clock.at("6m30s")
    assert rig.clock.at("26m") <= item.closure_required_at <= rig.clock.at("26m30s")


def runs(rig, start, count, **schedule):
    """The local times of a job's next runs."""
    rig.clock.ms = int(start.timestamp()) * 1000
    job = rig.lead.watchdog.register(target="dev", message="Now", **schedule).job
    times = []
    for _ in range(count):
        times.append(job.next_at.astimezone(ZoneInfo(job.tz)))
        rig.jump(job.next_at.timestamp() - rig.clock.ms / 1000)
        assert len(rig.read_notices("dev@shop")) == 1
        [job] = rig.lead.watchdog.list().items
    return times


def test_cron_counts_weekdays_as_crontab_does(rig):
    times = runs(rig, datetime(2027, 1, 1, tzinfo=UTC), 3, cron="0 9 * * 1", tz="Asia/Tokyo")
    assert [time.strftime("%a %H:%M") for time in times] == ["Mon 09:00"] * 3


@pytest.mark.parametrize(("month", "first"), [(3, 26), (10, 29)])
def test_a_daily_job_runs_once_a_day_across_a_change_of_summer_time(rig, month, first):
    start = datetime(2027, month, first - 1, 12, tzinfo=UTC)
    times = runs(rig, start, 5, cron="30 1 * * *", tz="Europe/London")
    assert [time.date() for time in times] == [start.date() + timedelta(n) for n in range(1, 6)]
    assert times[0].utcoffset() != times[-1].utcoffset()


@pytest.mark.parametrize(
    "schedule",
    [
        {},
        {"every": "1m", "cron": "* * * * *"},
        {"every": "10ms"},
        {"cron": "61 * * * *"},
        {"cron": "* * *"},
        {"cron": "0 0 30 2 *"},
        {"cron": "@daily", "tz": "Mars/Olympus"},
        {"cron": "@daily", "tz": "../x"},
    ],
)
def test_a_bad_schedule_is_refused(rig, schedule):
    with refused("invalid"):
        rig.lead.watchdog.register(target="dev", message="Now", **schedule)
    assert rig.lead.watchdog.list(all=True).items == []


def test_a_row_parked_on_a_watchdog_is_reminded_and_wakes_when_it_stops(rig):
    id = rig.claimed()
    job = rig.dev.watchdog.register(target="dev", message="Has CI passed?", every="5m").job
    rig.dev.queue.block(id, on="external:CI", wake_watchdog=job.id, continuation="Merge")
    rig.advance("11m")
    [reminder] = rig.read_notices("dev@shop")
    assert (reminder.item_id, rig.item(id).state) == (id, "blocked")
    with refused("denied"):
        rig.qa.watchdog.stop(job.id)
    rig.dev.watchdog.stop(job.id)
    assert rig.item(id).state == "in-progress"
    with refused("dead_wait"):
        rig.dev.queue.block(id, on="external:CI", wake_watchdog=job.id)


@pytest.mark.parametrize(
    ("written", "ms", "spelt"),
    [
        ("90s", 90_000, "1m30s"),
        ("1H30m", 5_400_000, "1h30m"),
        ("2d", 172_800_000, "2d"),
        ("45", 45_000, "45s"),
        (1.5, 1500, "2s"),
    ],
)
def test_durations_read_as_people_write_them(written, ms, spelt):
    assert (milliseconds(written, "span"), spell(ms)) == (ms, spelt)
