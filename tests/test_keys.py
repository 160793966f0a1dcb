"""A repeated call has one effect."""

import asyncio

from tests.support.rig import refused


def count(rig):
    return len(rig.human.queue.list(all=True).items)


def test_a_repeat_gets_the_first_reply_even_after_the_row_has_moved(rig):
    first = rig.lead.queue.create(destination="dev", body="Go", key="k")
    claim = rig.dev.queue.claim(next=True, key="k")
    handoff = rig.dev.queue.handoff(first.item.id, to="dev", key="h")
    rig.restart()
    assert rig.lead.queue.create(destination="dev", body="Go", key="k") == first
    assert rig.dev.queue.claim(next=True, key="k") == claim
    assert rig.dev.queue.handoff(first.item.id, to="dev", key="h") == handoff
    assert count(rig) == 2
    assert rig.item(handoff.created.id).state == "pending"


def test_a_key_used_for_another_request_names_what_it_made(rig):
    id = rig.create(key="k")
    with refused("key_conflict") as caught:
        rig.create(body="Something else", key="k")
    assert id in caught.value.message
    assert count(rig) == 1


def test_a_claims_key_does_not_make_two_workers_think_that_they_hold_the_row(rig):
    id = rig.create()
    rig.client("dev@shop", "a").queue.claim(id, key="k")
    with refused("key_conflict"):
        rig.client("dev@shop", "b").queue.claim(id, key="k")


def test_a_refusal_does_not_use_up_its_key(rig):
    with refused("unknown_seat"):
        rig.create("ops", key="k")
    rig.human.seat.add(["ops@shop"])
    assert rig.item(rig.create("ops", key="k")).destination == "ops@shop"


async def test_repeats_within_one_commit_have_one_effect(rig):
    async with rig.async_client("lead@shop") as lead:
        calls = [lead.queue.create(destination="dev", body="Go", key="k") for _ in range(5)]
        assert len({reply.item.id for reply in await asyncio.gather(*calls)}) == 1
    assert count(rig) == 1


def test_automatic_keys_last_a_day_and_chosen_ones_for_good(rig):
    automatic, chosen = rig.create(key="auto:1"), rig.create(key="mine")
    rig.jump("23h")
    assert rig.create(key="auto:1") == automatic
    rig.jump("400d")
    assert rig.create(key="mine") == chosen
    assert rig.create(key="auto:1") != automatic
