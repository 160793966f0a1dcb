"""Several daemons on one PostgreSQL database."""

import threading
import time
from contextlib import closing
from itertools import islice

import pytest

from rigctl import process, streams
from rigctl.home import Home
from rigd.domain import notices, schedule
from rigd.store import decider
from rigd.store.postgres import peers
from tests.support.docs import run_page
from tests.support.rig import SEATS, Rig, refused, until


@pytest.mark.parametrize("payload", [peers.PAYLOAD_BYTES, 0], ids=["topics", "too-many-topics"])
def test_a_row_made_through_one_wakes_a_waiter_on_another(daemon, background, monkeypatch, payload):
    monkeypatch.setattr(peers, "PAYLOAD_BYTES", payload)
    first, second = daemon(), daemon()
    for maker, waiter in ((first, second), (second, first)):
        claim = background(waiter.dev.queue.claim, next=True, wait="60s")
        until(lambda rig=waiter: rig.listeners(schedule.ready_topic("dev@shop")))
        waiter.write(lambda tx: None)  # its first look has found nothing
        id = maker.create()
        assert claim.result().item.id == id


def test_a_hint_that_was_missed_is_made_up_for(daemon, proxy, background):
    first, second = daemon(), daemon(url=proxy.url)
    waiting = background(second.qa.notice.wait, timeout="60s")
    until(lambda: second.listeners(notices.topic("qa@shop")))
    second.read_notices("dev@shop")
    proxy.cut()
    id = first.create("qa@shop")
    proxy.down = False
    assert [notice.item_id for notice in waiting.result().items] == [id]


def test_no_daemon_acts_on_what_it_remembers(daemon):
    first, second = daemon(), daemon()
    id = first.create()
    second.dev.queue.claim(id)
    with refused("already_claimed"):
        first.client("dev@shop", "other").queue.claim(id)
    second.human.seat.add(["new@shop"])
    assert first.create("new@shop", key="k") == second.create("new@shop", key="k")


def test_daemons_that_start_together_make_one_store(daemon, background):
    rigs = [each.result() for each in [background(daemon) for _ in range(3)]]
    assert rigs[0].sql("SELECT count(*) FROM event") == [(1 + len(SEATS),)]


def test_each_timer_fires_once(daemon, background):
    first, second = daemon(), daemon()
    ids = [first.claimed() for _ in range(5)]
    for id in ids:
        second.dev.queue.block(id, on="external:CI", wake_after="10s", continuation="Go on")
    first.clock.ms += 10_000
    for looked in [background(rig.write, lambda tx: None) for rig in (first, second) * 3]:
        looked.result()
    assert [first.history(id).count("woken") for id in ids] == [1] * 5


def test_a_timer_outlives_the_daemon_that_set_it(daemon, postgres, database_url):
    first, _ = daemon(Rig), daemon(Rig)
    first.dev.queue.block(first.claimed(), on="external:CI", wake_after="1s", continuation="Go on")
    first.kill()
    # Asked of the database, as any request to the survivor would set its alarm.
    until(lambda: postgres.sql("SELECT 1 FROM event WHERE kind = 'woken'", database_url), 20)


def test_a_start_beside_a_running_daemon_is_no_absence(daemon):
    first = daemon()
    id = first.dev.queue.claim(first.create(), lease="20s").item.id
    first.advance("15s")
    daemon().advance("6s")
    assert "lapsed" in first.history(id)


def test_a_daemon_with_a_wrong_clock_cannot_steal_a_lease(daemon, monkeypatch):
    honest = daemon(Rig)
    held = honest.dev.queue.claim(honest.create(), lease="10m").item
    monkeypatch.setattr(decider, "time_ns", lambda: time.time_ns() + 86_400 * 10**9)
    wrong = daemon(clock=None)
    with refused("lease_not_lapsed"):
        wrong.human.queue.retry(held.id)
    assert wrong.history(held.id) == ["created", "claimed"]
    assert wrong.human.queue.overdue().items == []
    assert abs(wrong.item(wrong.create()).created_at.timestamp() - time.time()) < 600


def test_a_cursor_skips_nothing_while_daemons_race(daemon, background):
    first, second = daemon(), daemon()
    writers = [
        background(lambda r=rig: [r.create() for _ in range(25)]) for rig in (first, second) * 2
    ]
    with closing(streams.events(first.human.transport(), "/v1/events", 0)) as feed:
        assert [seq for seq, _ in islice(feed, 104)] == list(range(1, 105))
    assert len({id for each in writers for id in each.result()}) == 100


def test_a_daemon_that_thinks_for_long_keeps_the_lock(short_timeouts, daemon, background):
    first, second = daemon(), daemon()
    thinking = threading.Event()

    def think(tx):
        thinking.set()
        time.sleep(1.5)
        notices.saw(tx, "qa@shop")
        return "done"

    slow = background(first.write, think)
    thinking.wait()
    second.create()
    assert slow.result() == "done"


def test_a_daemon_that_stops_reading_loses_the_lock(short_timeouts, proxy, daemon, background):
    first, second = daemon(url=proxy.url), daemon()

    def freeze(tx):
        proxy.deaf = True
        tx.rows("SELECT repeat('x', 1000000) FROM generate_series(1, 100)")

    frozen = background(first.write, freeze)
    until(lambda: proxy.deaf)
    try:
        id = second.create()
    finally:
        proxy.deaf = False
    with refused("unavailable"):
        frozen.result()
    assert first.dev.queue.claim(id).item.id == id


def test_the_page_on_postgres_takes_a_laptop_to_three_machines(fresh, database_url, tmp_path):
    fresh.configure("[tiers]\nslow = '2d'")
    fresh.human.seat.add(list(SEATS))
    id = fresh.create()
    try:
        printed = run_page(fresh, "docs/postgres.md", tmp_path, {"URL": database_url})
        assert "store postgresql://rig@" in printed
        copied = Rig(tmp_path / "copy").cli_json("queue", "list")["items"]
        assert [(item["id"] == id, item["holder"]) for item in copied] == [
            (True, None),
            (False, "qa@shop"),
        ]
    finally:
        for name in ("two", "three", "copy"):
            process.stop(Home(tmp_path / name))
