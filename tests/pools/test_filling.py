"""Making and filling a pool, and claiming from it."""

import os
import pty
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigctl.api import limits
from tests.pools.support import POOL, fill, lose_a_reply, one_engine, rows, status, take
from tests.support.rig import refused


def test_a_claim_carries_the_prompt_and_the_entry_in_order(rig):
    entries = ["plain", 7, {"id": 1, "title": "Titled", "priority": "high"}, {"body": "Long\nform"}]
    made = fill(rig, entries, prompt="Do it", mission="launch", priority="urgent")
    assert (made.created, made.added, made.skipped, made.pool.pending) == (True, 4, 0, 4)
    claims = [take(rig) for _ in entries]
    assert {claim.task_prompt for claim in claims} == {"Do it"}
    assert [claim.item.data for claim in claims] == entries
    assert [claim.item.summary for claim in claims] == ["plain", "7", "Titled", "Long"]
    assert {(c.item.priority, *c.item.tags) for c in claims} == {("urgent", "mission:launch")}
    assert take(rig).reason == "waiting"
    assert status(rig).claimed == 4


def test_a_rerun_adds_only_what_is_new_even_once_the_rows_are_done(rig):
    fill(rig, ["a", "a", {"id": 1, "n": 1}, {"x": 1, "y": 2}])
    rig.client("dev@shop", "w1").queue.complete(take(rig).item.id)
    again = ["b", "a", "a", "a", {"id": "1", "n": 2}, {"y": 2, "x": 1}]
    reply = rig.qa.pool.add("todo", items=again)
    assert (reply.added, reply.skipped, reply.changed) == (2, 4, ["1"])
    reply = fill(rig, again)
    assert (reply.created, reply.added, reply.skipped) == (False, 0, 6)
    assert [row.body for row in rows(rig)][4:] == ["b", "a"]


@pytest.mark.parametrize("verb", ["init", "add"])
def test_a_lost_reply_makes_no_twins_and_still_says_what_was_new(rig, monkeypatch, verb):
    fill(rig, ["a"])
    lost = lose_a_reply(monkeypatch, f"pool.{verb}")
    reply = getattr(rig.lead.pool, verb)(POOL, items=["a", "b"])
    assert lost and (reply.added, reply.skipped, len(rows(rig))) == (1, 1, 2)


def test_many_workers_may_run_the_same_init_at_once(rig):
    def init(n):
        return rig.client("dev@shop", f"w{n}").pool.init("todo", items=list(range(50)), max_usd=5)

    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(init, range(8)))
    assert sorted(reply.added for reply in replies) == [0] * 7 + [50]
    assert sum(reply.created for reply in replies) == 1


def test_an_init_with_other_terms_is_refused_but_the_first_one_outlives_a_set(rig):
    fill(rig, max_usd=20)
    with refused("pool_exists") as caught:
        fill(rig, ["new"], max_usd=99)
    assert "--max-usd" in caught.value.message
    rig.lead.pool.set(POOL, max_usd=30)
    assert fill(rig, max_usd="20.00").pool.max_usd == 30
    assert status(rig).pending == 3


@pytest.mark.parametrize(
    "bad", [None, True, [1], "", " ", "a\0", {}, {"id": []}, {"id": ""}, {"id": "x"}, "x" * 2**20]
)
@one_engine
def test_an_import_whose_second_entry_is_bad_adds_nothing_and_names_it(rig, bad):
    with refused("too_large" if len(str(bad)) > 99 else "invalid") as caught:
        fill(rig, [{"id": "x"}, bad, "fine"])
    assert "entry 2" in caught.value.message
    assert rig.human.pool.list().items == []
    assert rig.human.queue.list(all=True).items == []


@one_engine
def test_an_import_over_the_limit_is_refused(rig):
    with refused("too_large"):
        fill(rig, range(limits.IMPORT + 1))


def test_a_pool_is_not_confused_with_another_seat(rig):
    fill(rig)
    with refused("seat_exists"):
        rig.lead.pool.init("dev", items=["a"])
    with refused("invalid"):
        rig.lead.pool.status("dev")
    with refused("unknown_seat") as caught:
        rig.lead.pool.add("tood", items=["a"])
    assert POOL in caught.value.message
    assert rig.lead.pool.init("other", items=["a"]).added == 1  # the same entry, another pool


def test_only_its_rig_claims_from_a_pool(rig):
    fill(rig)
    rig.human.seat.add(["dev@other"])
    with refused("not_destination"):
        rig.client("dev@other").queue.claim(from_=POOL)
    assert rig.human.queue.claim(from_=POOL).item.holder == "human@host"


@one_engine
def test_each_terminal_of_an_unnamed_caller_is_a_holder_of_its_own(rig):
    fill(rig)
    (ours, first), (theirs, second) = pty.openpty(), pty.openpty()

    def at(terminal, *arguments):
        child = rig.spawn("queue", *arguments, "-q", stdin=terminal)
        return child.communicate()[0].strip(), child.returncode

    id, _ = at(first, "claim", "--next", "--from", POOL)
    assert at(second, "complete", id) == ("", 5)
    assert at(first, "complete", id) == (id, 0)
    for descriptor in (ours, first, theirs, second):
        os.close(descriptor)


def test_status_counts_every_row_once(rig):
    fill(rig, range(8))
    dev = rig.client("dev@shop", "w1")
    ids = [row.id for row in take(rig, count=7).items]
    dev.queue.complete(ids[0])
    dev.queue.fail(ids[1])
    dev.queue.fail(ids[2], retry=True)
    dev.queue.handoff(ids[3], to="qa")
    dev.queue.block(ids[4], wake_after="1h")
    rig.lead.queue.cancel(ids[5])
    rig.create(POOL, after=[ids[6]])
    rig.lead.queue.fallback(rig.create(), destination=POOL)
    dev.queue.fail(ids[6])
    pool = status(rig)
    assert (pool.pending, pool.ready, pool.stranded, pool.claimed) == (4, 2, 1, 0)
    assert (pool.done, pool.failed, pool.passed_on, pool.blocked, pool.canceled) == (1, 2, 1, 1, 1)
    reply = rig.lead.pool.requeue(POOL)
    assert (reply.count, reply.pool.failed, reply.pool.pending, reply.pool.stranded) == (2, 0, 6, 0)


def test_pools_are_listed_a_page_at_a_time(rig):
    for name in "cab":
        rig.lead.pool.init(name, items=[1])
    first = rig.lead.pool.list(limit=2)
    rest = rig.lead.pool.list(cursor=first.next_cursor)
    assert [pool.name for pool in first.items + rest.items] == ["a@shop", "b@shop", "c@shop"]
    assert (first.truncated, rest.truncated) == (True, False)


def test_a_failed_row_comes_back_after_a_growing_backoff_until_its_retries_are_used(rig):
    fill(rig, ["a"], max_retries=2)
    dev = rig.client("dev@shop", "w1")
    for too_soon in ("4s", "9s"):
        dev.queue.fail(take(rig).item.id, retry=True)
        rig.advance(too_soon)
        assert take(rig).reason == "waiting"
        rig.advance("1s")
    assert dev.queue.fail(take(rig).item.id, retry=True).item.state == "exhausted"


def test_new_retries_apply_to_open_rows(rig):
    fill(rig, ["a"])
    rig.create(POOL, max_attempts=9)
    rig.lead.pool.set(POOL, max_retries=0)
    assert [row.max_attempts for row in rows(rig)] == [1, 9]


def test_a_row_that_kills_every_worker_ends_exhausted(rig):
    fill(rig, ["poison"], lease="1m")
    for n in range(3):
        id = take(rig, f"w{n}").item.id
        rig.advance("61s")
    assert rig.item(id).state == "exhausted"
    assert take(rig).reason == "empty"
    assert "0 done, 1 failed" in rig.read_notices("lead@shop")[-1].text


def test_reclaim_takes_back_only_silent_rows_and_fences_their_holders(rig):
    fill(rig)
    dead, alive = take(rig, "dead").item.id, take(rig, "alive").item.id
    rig.advance("10m")
    rig.client("dev@shop", "alive").queue.heartbeat(alive)
    with refused("invalid"):
        rig.lead.pool.reclaim(POOL, older_than="abc")
    with refused("denied"):
        rig.qa.pool.reclaim(POOL, older_than=0)
    assert rig.lead.pool.reclaim(POOL, older_than="5m").count == 1
    assert (rig.item(dead).state, rig.item(alive).state) == ("pending", "in-progress")
    with refused("claim_lost"):
        rig.client("dev@shop", "dead").queue.complete(dead)


def test_rows_added_later_get_the_options_that_the_pool_was_made_with(rig):
    fill(rig, ["a"], require=["out"], mission="launch", settings={"model": "small"}, tier="fast")
    rig.dev.pool.add(POOL, items=["b"], tier="deep")
    rig.human.audit.redact(POOL)
    rig.dev.pool.add(POOL, items=["c"])
    a, b, c = rows(rig)
    assert a.requires and a.requires == b.requires == c.requires
    assert (b.tags, b.settings, b.tier) == (["mission:launch"], {"model": "small"}, "deep")
