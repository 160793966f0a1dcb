"""Notices, `wait`, `ack` and a row's trail."""

import json
import os
import pty
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigd.domain import notices
from tests.support.rig import refused, until


def new(client):
    return client.notice.wait(timeout=0).items


def undelivered(rig):
    return [row.id for row in rig.human.queue.undelivered().items]


def ask_person(rig, **fields):
    id = rig.claimed(**fields)
    rig.dev.queue.block(id, on="human", summary="Ship it?", evidence_ref="PR 7", continuation="Tag")
    return id


def test_work_made_just_before_a_wait_ends_it(rig):
    id = rig.create()
    assert [(n.kind, n.item_id) for n in rig.dev.notice.wait().items] == [("assigned", id)]


def test_work_made_after_a_wait_has_started_ends_it(rig):
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(rig.dev.notice.wait)
        until(lambda: rig.listeners(notices.topic("dev@shop")))
        id = rig.create()
        assert [notice.item_id for notice in waiter.result(30).items] == [id]


def test_work_made_between_a_waits_look_and_its_sleep_ends_it(rig, monkeypatch):
    store, made = rig.service.store, []
    find = store.find

    async def find_and_then_create(kind, where, /, **params):
        found = await find(kind, where, **params)
        if kind.table == "notice" and params.get("seat") == "dev@shop" and not made:
            async with rig.async_client("lead@shop") as lead:
                made.append((await lead.queue.create(destination="dev", body="Late")).item.id)
        return found

    monkeypatch.setattr(store, "find", find_and_then_create)
    assert [notice.item_id for notice in rig.dev.notice.wait(timeout=30).items] == made != []


def test_a_reader_that_dies_between_fetch_and_print_leaves_the_notice_outstanding(rig):
    id = rig.create()
    reading, writing = os.pipe()
    os.close(reading)
    assert rig.spawn("wait", "--as", "dev", stdout=writing).wait() != 0
    os.close(writing)
    assert [notice.item_id for notice in new(rig.dev)] == undelivered(rig) == [id]


def test_a_printed_notice_does_not_come_again(rig):
    id = rig.create()
    [notice] = rig.cli_json("wait", "--as", "dev")["items"]
    assert (notice["kind"], notice["item_id"]) == ("assigned", id)
    assert json.loads(rig.cli("wait", "--as=dev", "--timeout=0", "--json", code=7).stdout) == {
        "items": [],
        "truncated": False,
        "next_cursor": None,
    }
    assert [notice.item_id for notice in rig.dev.notice.list().items] == [id]


def test_a_seat_is_not_woken_by_its_own_writes(rig):
    id = rig.dev.queue.create(destination="dev", body="For myself").item.id
    rig.dev.queue.update(id, note="Before the claim")
    rig.dev.queue.claim(id)
    rig.dev.queue.update(id, note="After it")
    assert new(rig.dev) == []
    rig.dev.queue.complete(id)
    assert rig.dev.notice.list().items == []


def test_twenty_events_are_one_wake_with_the_urgent_first(rig):
    ids = [rig.create(priority="urgent" if n == 19 else None) for n in range(20)]
    assert [notice.item_id for notice in rig.read_notices("dev@shop")] == [ids[19], *ids[:19]]
    assert new(rig.dev) == []


def test_information_is_acknowledged_by_being_shown_and_a_request_by_the_action(rig):
    id = rig.create()
    rig.qa.queue.update(id, note="Mind the cache")
    assert [notice.kind for notice in rig.read_notices("dev@shop")] == ["assigned", "note"]
    assert [notice.kind for notice in rig.dev.notice.list().items] == ["assigned"]
    rig.dev.queue.claim(id)
    assert rig.dev.notice.list().items == []


def test_a_bare_ack_takes_only_what_was_shown(rig):
    rig.create()
    rig.read_notices("dev@shop")
    later = rig.create()
    assert rig.dev.notice.ack().count == 1
    assert [notice.item_id for notice in new(rig.dev)] == [later]
    assert rig.dev.notice.ack(all=True).count == 1


def test_nobody_acknowledges_or_confirms_for_another_seat(rig):
    id = rig.create()
    [notice] = new(rig.dev)
    assert rig.qa.notice.ack([notice.id, id]).count == rig.qa.notice.confirm([notice.id]).count == 0
    assert new(rig.dev) == [notice]


def test_a_script_cannot_read_or_acknowledge_a_question_for_the_person(rig):
    ask_person(rig)
    rig.cli("wait")
    with refused("human_required"):
        rig.client().notice.ack(all=True)
    assert [notice.kind for notice in new(rig.human)] == ["question"]


def test_a_failure_stays_stuck_until_it_is_acknowledged(rig):
    id = rig.claimed()
    rig.dev.queue.fail(id, error="No disk")
    [notice] = rig.read_notices("lead@shop")
    assert notice.action and "No disk" in notice.text
    assert [(row["id"], row["trouble"]) for row in rig.view("stuck")] == [(id, "failed")]
    with refused("denied"):
        rig.qa.notice.ack([id])
    rig.cli("ack", id[-8:], "--as", "lead")
    assert rig.view("stuck") == []


def test_news_of_a_claim_goes_to_the_worker_that_holds_it(rig):
    a, b = rig.client("dev@shop", "a"), rig.client("dev@shop", "b")
    id = a.queue.claim(rig.create()).item.id
    a.queue.block(id, on="human", summary="Ship it?", evidence_ref="PR 7")
    rig.human.queue.resolve(id, decision="Yes")
    assert ([n.kind for n in new(a)], new(b)) == (["resolved"], [])
    rig.advance("15m")
    assert [notice.kind for notice in new(b)] == ["reminder"], "a may be gone, so b must hear"


def test_the_new_holder_is_not_told_to_stop_in_place_of_the_old_one(rig):
    a, b = rig.client("dev@shop", "a"), rig.client("dev@shop", "b")
    id = a.queue.claim(rig.create()).item.id
    rig.human.queue.unclaim(id, force=True)
    b.queue.claim(id)
    assert ([n.kind for n in new(a)], new(b)) == (["displaced"], [])


def test_a_rows_trail_is_stored_delivered_acknowledged_claimed(rig):
    id, reached = rig.create(), []
    for step in (
        lambda: None,
        lambda: rig.read_notices("dev@shop"),
        lambda: rig.dev.notice.ack([id]),
        lambda: rig.dev.queue.claim(id),
    ):
        rig.advance("1s")
        step()
        trail = rig.lead.notice.trail(id)
        reached.append((trail.reached, len(trail.outstanding), id in undelivered(rig)))
    assert reached == [
        ("stored", 1, True),
        ("delivered", 1, False),
        ("acknowledged", 0, False),
        ("claimed", 0, False),
    ]
    assert trail.stored_at < trail.delivered_at < trail.acknowledged_at < trail.claimed_at
    lines = rig.cli("notice", "trail", id[-8:]).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:]] == [step for step, _, _ in reached]


@pytest.mark.parametrize("way", ["rerouted", "forced back"])
def test_a_row_that_is_offered_again_is_undelivered_again(rig, way):
    id = rig.create()
    rig.read_notices("dev@shop")
    rig.dev.queue.claim(id)
    if way == "rerouted":
        rig.lead.queue.fallback(id, destination="qa")
    else:
        rig.human.queue.unclaim(id, force=True)
    assert undelivered(rig) == [id]
    assert rig.lead.notice.trail(id).reached == "stored"


def test_a_seat_knows_of_a_row_that_it_made_or_released_itself(rig):
    rig.dev.queue.create(destination="dev", body="For myself")
    rig.dev.queue.unclaim(rig.claimed())
    quiet = rig.create(no_nudge=True)
    assert undelivered(rig) == [quiet]


def at_a_terminal(rig, *arguments):
    """What a command typed at a terminal writes to standard error."""
    ours, theirs = pty.openpty()
    child = rig.spawn(*arguments, stdin=theirs, stderr=theirs)
    os.close(theirs)
    child.communicate()
    try:
        return os.read(ours, 4096).decode()
    except OSError:  # Linux's way to say that nothing was written
        return ""
    finally:
        os.close(ours)


def test_a_person_at_a_terminal_is_told_how_much_waits_on_them(rig):
    assert at_a_terminal(rig, "queue", "list") == ""
    ask_person(rig)
    rig.create("human")
    assert at_a_terminal(rig, "queue", "list").startswith("2 waiting on you")
    assert at_a_terminal(rig, "queue", "list", "--as", "dev") == ""
    assert at_a_terminal(rig, "queue", "list", "--json") == ""
    assert rig.cli("queue", "list", "--as", "human").stderr == ""


def test_work_at_the_top_of_the_ladder_counts_as_waiting_on_the_person(rig):
    ask_person(rig)
    id = rig.create("qa@shop")
    rig.advance("4h")
    assert at_a_terminal(rig, "seat", "list").startswith("2 waiting on you")
    assert id[-8:] in rig.human.notice.brief().text
    rig.human.notice.ack([id])
    assert rig.human.queue.whoami().waiting_on_you == 1


def test_wait_restarts_a_stopped_daemon(live):
    id = live.create()
    live.stop()
    assert id[-8:] in live.cli("wait", "--as", "dev").stdout
