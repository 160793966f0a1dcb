"""`rigctl brief`: all that a forgetful agent needs, and no more than it can afford."""

import asyncio

import pytest


def test_the_brief_says_what_is_held_decided_new_and_next(rig):
    held = rig.claimed(body="Migrate the orders table")
    rig.dev.queue.block(
        held, on="human", summary="Drop it?", evidence_ref="plan.md", continuation="Run step 3"
    )
    rig.human.queue.resolve(held, decision="Keep the column")
    rig.read_notices("dev@shop")
    fresh = rig.create(body="Fix the footer")
    text = rig.cli("brief", "--as", "dev").stdout
    for fact in ("dev@shop", "Migrate the orders", "Keep the column", "Run step 3", fresh[-8:]):
        assert fact in text
    assert text.splitlines()[-1].startswith(f"Next: rigctl queue show {held[-8:]}")
    assert rig.dev.notice.wait(timeout=0).items == [], "what it showed is delivered"
    assert "Fix the footer" in rig.dev.notice.brief().text


def test_the_next_step_follows_the_state_of_the_work(rig):
    def next_step(client=rig.dev):
        return client.notice.brief().text.splitlines()[-1]

    assert next_step() == "Next: rigctl wait"
    id = rig.create()
    assert next_step() == "Next: rigctl queue claim --next"
    rig.client("dev@shop", "before-the-crash").queue.claim(id)
    assert next_step(rig.client("dev@shop", "after")).endswith(f"claim {id[-8:]} --takeover")


def test_a_restarted_agent_is_led_to_the_question_that_its_last_worker_asked(rig):
    before, after = rig.client("dev@shop", "before"), rig.client("dev@shop", "after")
    id = before.queue.claim(rig.create()).item.id
    before.queue.block(id, on="human", summary="Ship it?", evidence_ref="PR 7")
    assert before.notice.brief().text.endswith("Next: rigctl wait")
    assert after.notice.brief().text.endswith(f"claim {id[-8:]} --takeover")
    after.queue.claim(id, takeover=True)
    rig.human.queue.resolve(id, decision="Yes")
    assert [notice.kind for notice in after.notice.wait(timeout=0).items] == ["resolved"]


def test_the_first_brief_of_all_says_to_add_seats(fresh):
    assert "Next: rigctl seat add" in fresh.cli("brief").stdout


def test_a_persons_brief_keeps_a_question_until_it_is_answered(rig):
    id = rig.claimed()
    rig.dev.queue.block(id, on="human", summary="Ship on Friday?", evidence_ref="PR 7")
    for _ in range(2):
        assert rig.cli("brief", "--as", "human").stdout.count("Ship on Friday?") == 1
    rig.human.queue.resolve(id, decision="No")
    assert "Friday" not in rig.human.notice.brief().text


def test_a_notice_too_long_for_the_brief_is_left_for_wait(rig):
    id = rig.claimed()
    rig.dev.queue.block(id, on="human", summary="Which?", evidence_ref="PR 7")
    rig.human.queue.resolve(id, decision="長" * 900)
    assert "1 more: rigctl wait" in rig.cli("brief", "--as", "dev").stdout
    assert "長" * 900 in rig.cli("wait", "--as", "dev").stdout


@pytest.mark.parametrize("words", ["Check the search page", "🧪" * 240])
async def test_the_brief_is_under_2_kb_with_1000_rows_waiting(rig, words):
    seat = f"{'d' * 64}@{'s' * 64}"
    rig.human.seat.add([seat])
    async with rig.async_client("lead@shop") as lead:
        await asyncio.gather(
            *(lead.queue.create(destination=seat, body=words) for _ in range(1010))
        )
    agent = rig.client(seat, words[:50])
    for item in agent.queue.claim(next=True, count=10).items:
        agent.queue.block(item.id, on=f"external:{words}", wake_after="1h", continuation=words)
    brief = agent.notice.brief()
    assert (brief.held, brief.ready, brief.new) == (10, 1000, 1000)
    assert len(brief.text.encode()) < 2000
