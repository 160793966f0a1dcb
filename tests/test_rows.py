"""Opening, listing and closing rows."""

import re
from datetime import timedelta

import pytest

from tests.support.rig import refused


def ids(page):
    return [item.id for item in page.items]


def test_a_row_keeps_all_that_it_was_given(rig):
    body = "  Fix the café's 検索 page\r\n\nwith 'quotes', $HOME and \x1b[31m\n"
    id = rig.create(
        "dev", body, priority="URGENT", tier="Fast", tags=["a", "b", "a"], mission="m", slice="s",
        evidence_ref="notes.md", data={"n": [1, 2.5, None]}, settings={"model": "small"},
    )  # fmt: skip
    item = rig.item(id)
    assert re.fullmatch("qitem-[0-9]{14}-[0-9a-f]{8}", id)
    assert (item.source, item.destination, item.state) == ("lead@shop", "dev@shop", "pending")
    assert (item.body, item.summary) == (body, "Fix the café's 検索 page")
    assert (item.priority, item.tier) == ("urgent", "fast")
    assert item.tags == ["a", "b", "mission:m", "slice:s"]
    assert (item.data, item.settings) == ({"n": [1, 2.5, None]}, {"model": "small"})
    assert (item.waiting.on, item.waiting.mover) == ("claim", "dev@shop")


def test_the_last_8_digits_name_a_row_and_a_typo_names_none(rig):
    id = rig.create()
    assert rig.item(id[-8:].upper()).id == id
    assert rig.dev.queue.claim(id[-8:]).item.id == id
    for wrong in (id[:-1] + ("0" if id[-1] != "0" else "1"), "qitem-19990101000000" + id[-9:], "x"):
        with refused("not_found"):
            rig.item(wrong)
        with refused("not_found"):
            rig.dev.queue.complete(wrong)


def test_a_misspelt_seat_is_refused_with_the_nearest_name(rig):
    rig.human.seat.add(["engineer@shop"])
    id = rig.claimed()
    with refused("unknown_seat") as caught:
        rig.create("enginer")
    assert "engineer@shop" in caught.value.message
    with refused("unknown_seat") as caught:
        rig.dev.queue.update(
            id, state="done", closure_reason="handed_off_to", closure_target="enginer"
        )
    assert "engineer@shop" in caught.value.message
    assert [(i.id, i.state) for i in rig.human.queue.list(all=True).items] == [(id, "in-progress")]


def test_an_open_twin_is_mentioned(rig):
    def create():
        return rig.lead.queue.create(destination="dev", body="Same")

    first = create()
    second = create()
    assert (first.twin, second.twin) == (None, first.item.id)
    for made in (first, second):
        rig.dev.queue.complete(made.item.id)
    assert create().twin is None


@pytest.mark.parametrize(
    ("tier", "minutes"), [("critical", 15), ("fast", 30), (None, 240), ("deep", 1440)]
)
def test_a_claim_sets_the_deadline_from_the_tier(rig, tier, minutes):
    item = rig.item(rig.claimed(tier=tier))
    assert item.closure_required_at - rig.clock.at() == timedelta(minutes=minutes)


def test_tiers_can_be_configured(rig):
    rig.restart('[tiers]\nfast = "5m"\novernight = "12h"')
    assert rig.item(rig.claimed(tier="fast")).closure_required_at == rig.clock.at("5m")
    assert rig.item(rig.claimed(tier="overnight")).closure_required_at == rig.clock.at("12h")


def test_claims_and_lists_go_by_priority_then_age(rig):
    made = [rig.create(priority=p) for p in ("routine", "urgent", "routine", "critical", "urgent")]
    order = [made[n] for n in (3, 1, 4, 0, 2)]
    assert ids(rig.dev.queue.list()) == order
    assert rig.dev.queue.claim(next=True).item.id == order[0]
    assert ids(rig.dev.queue.claim(next=True, count=9)) == order[1:]


def test_a_claim_with_nothing_to_give_says_why(rig):
    nothing = rig.dev.queue.claim(next=True)
    assert (nothing.item, nothing.reason) == (None, "empty")
    rig.create(not_before=rig.clock.at("1h"))
    assert rig.dev.queue.claim(next=True).reason == "waiting"


def test_a_note_changes_no_state_whoever_leaves_it(rig):
    id = rig.claimed()
    assert rig.qa.queue.update(id, note="Mind the index").item.state == "in-progress"
    rig.dev.queue.complete(id, result={"ok": True})
    assert rig.qa.queue.update(id, note="Thanks").item.result == {"ok": True}
    history = rig.qa.queue.transitions(id).items
    assert [(t.kind, t.from_state, t.state, t.actor, t.note) for t in history] == [
        ("created", None, "pending", "lead@shop", None),
        ("claimed", "pending", "in-progress", "dev@shop", None),
        ("note", "in-progress", "in-progress", "qa@shop", "Mind the index"),
        ("completed", "in-progress", "done", "dev@shop", None),
        ("note", "done", "done", "qa@shop", "Thanks"),
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"state": "done"},
        {"state": "finished"},
        {"state": "pending"},
        {"closure_reason": "canceled"},
        {"state": "done", "closure_reason": "bored"},
        {"state": "done", "closure_reason": "handed_off_to"},
        {"state": "done", "closure_reason": "blocked_on"},
        {"state": "done", "closure_reason": "escalation"},
        {"state": "done", "closure_reason": "no-follow-on", "closure_target": "qa"},
    ],
)
def test_work_cannot_close_into_nowhere(rig, fields):
    id = rig.claimed()
    with refused("invalid"):
        rig.dev.queue.update(id, **fields)
    assert rig.history(id) == ["created", "claimed"]


def test_closing_to_a_seat_opens_its_row(rig):
    id = rig.claimed()
    closed = rig.dev.queue.update(
        id, state="done", closure_reason="escalation", closure_target="human"
    ).item
    opened = rig.item(closed.closure_target)
    assert (opened.destination, opened.predecessor, opened.rig) == ("human@host", id, "shop")
    assert [row["id"] for row in rig.view("escalations")] == [opened.id]


def test_closing_into_a_row_makes_that_row_carry_the_work(rig):
    id, other = rig.claimed(), rig.qa.queue.create(destination="qa", body="Mine").item.id
    dependent = rig.create(after=[id])
    rig.dev.queue.update(id, state="done", closure_reason="blocked_on", closure_target=other)
    assert rig.item(dependent).waiting.on == "dependency"
    rig.qa.queue.complete(other)
    assert rig.item(dependent).waiting.on == "claim"
    assert [notice.item_id for notice in rig.read_notices("lead@shop")] == [other]
    with refused("dead_wait"):
        rig.dev.queue.update(
            dependent, state="done", closure_reason="blocked_on", closure_target=other
        )


@pytest.mark.parametrize(
    ("verb", "state"), [("handoff", "handed-off"), ("handoff_and_complete", "done")]
)
def test_a_handoff_opens_the_next_row_with_what_it_does_not_override(rig, verb, state):
    id = rig.claimed(body="Long story", summary="Short", priority="urgent", tags=["t"], data=[1])
    reply = getattr(rig.dev.queue, verb)(id, to="qa", tier="deep", note="Over to you")
    closed, created = reply.closed, reply.created
    assert (closed.state, closed.closure_reason) == (state, "handed_off_to")
    assert (closed.successor, created.predecessor) == (created.id, id)
    assert (created.source, created.origin, created.destination, created.holder) == (
        "dev@shop", "lead@shop", "qa@shop", None,
    )  # fmt: skip
    assert (created.body, created.summary, created.priority, created.tags, created.data) == (
        "Long story", "Short", "urgent", ["t"], [1],
    )  # fmt: skip
    assert created.tier == "deep"
    assert "Over to you" in rig.read_notices("qa@shop")[0].text


def test_a_refused_handoff_leaves_no_half(rig):
    id = rig.claimed()
    with refused("invalid"):
        rig.dev.queue.handoff(id, to="qa", tier="nonesuch")
    assert [(i.id, i.state) for i in rig.human.queue.list(all=True).items] == [(id, "in-progress")]


def test_the_first_source_hears_how_a_chain_ended(rig):
    last = rig.dev.queue.handoff(rig.claimed(), to="qa").created.id
    assert rig.read_notices("lead@shop") == []
    rig.qa.queue.fail(last, error="It does not build")
    [notice] = rig.read_notices("lead@shop")
    assert (notice.kind, notice.item_id, notice.action) == ("outcome", last, True)
    assert "It does not build" in notice.text


def test_a_closed_row_stays_closed(rig):
    id = rig.claimed()
    rig.dev.queue.complete(id)
    for move in (rig.dev.queue.claim, rig.dev.queue.fail, rig.lead.queue.cancel):
        with refused("already_closed"):
            move(id)
    with refused("already_closed"):
        rig.human.queue.unclaim(id, force=True)


def test_lists_filter(rig):
    rig.human.seat.add(["dev@depot"])
    tagged = rig.create(tags=["ui", 'say "hi"'], body="Tidy 100% of the_page")
    held = rig.claimed(tags=["ui-kit"], body="Tidy 100 of the page")
    other = rig.dev.queue.create(destination="qa", body="Check\nthe CART").item.id
    closed = rig.dev.queue.complete(rig.create(tags=["ui"], body="Old cart")).item.id
    far = rig.create("dev@depot")
    listed = rig.dev.queue.list
    assert ids(listed()) == [tagged, held, other]
    assert ids(listed(all=True)) == [closed, other, held, tagged]
    assert ids(listed(all_rigs=True)) == ids(rig.human.queue.list()) == [tagged, held, other, far]
    assert ids(listed(rig="depot")) == ids(listed(destination="dev@depot")) == [far]
    assert ids(listed(owned=True)) == [tagged, held]
    assert ids(listed(owned=True, all=True)) == [closed, held, tagged]
    assert ids(listed(source="dev")) == ids(listed(destination="qa")) == [other]
    assert ids(listed(state=["IN-PROGRESS", "done"])) == [closed, held]
    assert ids(listed(tag=["ui"])) == ids(listed(tag=["ui", 'say "hi"'])) == [tagged]
    assert ids(listed(tag=["ui"], all=True)) == [closed, tagged]
    assert ids(listed(search="cart")) == [other]
    assert ids(listed(search="cart", all=True)) == [closed, other]
    assert ids(listed(search="100%")) == ids(listed(search="the_")) == [tagged]
    with refused("unknown_rig"):
        listed(rig="shpo")
    with refused("unknown_seat"):
        listed(destination="dve")


@pytest.mark.parametrize("history", [False, True])
def test_pages_cover_a_list_once(rig, history):
    made = {rig.create(priority=("routine", "urgent")[n % 2]) for n in range(7)}
    seen, cursor = [], None
    for expected in (True, True, False):
        page = rig.dev.queue.list(all=history, limit=3, cursor=cursor)
        assert page.truncated is expected
        seen, cursor = seen + ids(page), page.next_cursor
    assert sorted(seen) == sorted(made)
    assert cursor is None
