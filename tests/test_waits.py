"""Parked rows, dependencies and a person's gate."""

import pytest

from tests.support.rig import refused

QUESTION = {"on": "human", "summary": "Ship it?", "evidence_ref": "report.md"}


def asked(rig, **fields):
    id = rig.claimed(**fields)
    rig.dev.queue.block(id, option=["Yes", "No"], continuation="Tag the release", **QUESTION)
    return id


def news(rig, seat="dev@shop"):
    return "\n".join(notice.text for notice in rig.read_notices(seat))


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({}, "no_wake"),
        ({"on": "external:the vendor"}, "no_wake"),
        ({"on": "external:", "wake_after": 5}, "invalid"),
        ({"on": "children"}, "dead_wait"),
        ({"on": "qa"}, "invalid"),
        ({"on": "nobody"}, "unknown_seat"),
        ({"on": "human"}, "invalid"),
        ({"on": "human", "summary": "Ship it?"}, "invalid"),
        ({"wake_after": "soon"}, "invalid"),
        ({"wake_after": -5}, "invalid"),
        ({"wake_watchdog": "job-00000000"}, "not_found"),
    ],
)
def test_a_park_with_no_live_wake_is_refused(rig, fields, code):
    id = rig.claimed()
    with refused(code):
        rig.dev.queue.block(id, **fields)
    assert rig.item(id).state == "in-progress"


def test_a_timer_brings_the_row_back_with_its_continuation_and_its_time(rig):
    id = rig.dev.queue.claim(rig.create(tier="fast"), lease="20m").item.id
    rig.advance("10m")
    rig.dev.queue.block(id, on="external:CI", wake_after="2h", continuation="Read the log")
    [held] = rig.view("held")
    assert (held["id"], held["blocked_on"]) == (id, "external:CI")
    rig.advance("2h")
    item = rig.item(id)
    assert (item.state, item.holder) == ("in-progress", "dev@shop")
    assert item.closure_required_at == item.lease_expires_at == rig.clock.at("20m")
    assert "Read the log" in news(rig)


def test_a_timer_fires_once_however_late(rig):
    id = rig.claimed()
    rig.dev.queue.block(id, wake_at=rig.clock.at("1m"))
    rig.stop()
    rig.clock.ms += 30 * 86_400_000
    rig.start()
    rig.restart()
    assert rig.history(id).count("woken") == 1


def test_the_owner_of_a_blocked_row_hears_how_its_blocker_ended(rig):
    id, blocker = rig.claimed(), rig.create("qa")
    rig.dev.queue.block(id, on=blocker, continuation="Merge")
    rig.lead.queue.cancel(blocker)
    assert rig.item(id).state == "in-progress"
    text = news(rig)
    assert "canceled" in text and "Merge" in text


def test_a_wait_follows_a_handoff(rig):
    id, blocker = rig.claimed(), rig.create("qa")
    rig.dev.queue.block(id, on=blocker)
    successor = rig.qa.queue.handoff(blocker, to="lead").created.id
    assert rig.item(id).blocked_on == successor
    rig.lead.queue.complete(successor)
    assert rig.item(id).state == "in-progress"


def test_a_row_cannot_wait_on_a_closed_row_or_on_itself(rig):
    id, closed = rig.claimed(), rig.dev.queue.complete(rig.create()).item.id
    with refused("dead_wait"):
        rig.dev.queue.block(id, on=closed)
    with refused("cycle"):
        rig.dev.queue.block(id, on=id)


def test_a_cycle_through_any_mix_of_waits_is_refused_with_its_path(rig):
    a, parent = rig.claimed(), rig.claimed()
    child = rig.create(parent=parent, after=[a])
    rig.dev.queue.block(parent, on="children")
    with refused("cycle") as caught:
        rig.dev.queue.block(a, on=parent)
    assert " -> ".join([a, parent, child, a]) in caught.value.message
    with refused("cycle"):
        rig.dev.queue.update(a, state="done", closure_reason="blocked_on", closure_target=child)
    with refused("cycle"):
        rig.create(parent=parent, after=[parent])


def test_a_row_is_gated_until_each_dependency_has_succeeded(rig):
    first, second = rig.create("qa"), rig.create("qa")
    id = rig.create(after=[first, second[-8:], first])
    rig.qa.queue.complete(first)
    successor = rig.qa.queue.handoff_and_complete(second, to="lead").created.id
    for move in (rig.dev.queue.claim, rig.dev.queue.complete):
        with refused("gated"):
            move(id)
    assert rig.dev.queue.claim(next=True).reason == "waiting"
    assert rig.read_notices("dev@shop") == []
    rig.lead.queue.complete(successor)
    assert [notice.item_id for notice in rig.read_notices("dev@shop")] == [id]
    assert rig.dev.queue.claim(next=True).item.after == [first, second]


def test_a_handoff_does_not_shed_dependencies(rig):
    needed = rig.create("lead")
    id = rig.dev.queue.handoff(rig.create(after=[needed]), to="qa").created.id
    with refused("gated"):
        rig.qa.queue.claim(id)
    rig.lead.queue.complete(needed)
    assert rig.qa.queue.claim(id).item.state == "in-progress"


def test_dependents_follow_a_requeued_row(rig):
    needed = rig.create("qa")
    id = rig.create(after=[needed])
    rig.qa.queue.fail(needed)
    assert rig.item(id).waiting.on == "failed-dependency"
    with refused("dead_wait"):
        rig.create(after=[needed])
    with refused("denied"):
        rig.dev.queue.requeue(needed)
    again = rig.lead.queue.requeue(needed).item
    assert (again.destination, again.predecessor) == ("qa@shop", needed)
    assert rig.item(id).waiting.on == "dependency"
    with refused("wrong_state"):
        rig.lead.queue.requeue(needed)
    rig.qa.queue.complete(again.id)
    assert rig.dev.queue.claim(id).item.state == "in-progress"


def test_a_person_decides_and_the_owner_carries_on(rig):
    id = asked(rig)
    assert "Ship it?" in news(rig, "human@host")
    [row] = rig.view("escalations")
    assert (row["id"], row["summary"], row["evidence_ref"]) == (id, "Ship it?", "report.md")
    item = rig.human.queue.resolve(id, decision="Yes").item
    assert (item.state, item.holder, item.decision) == ("in-progress", "dev@shop", "Yes")
    text = news(rig)
    assert "Yes" in text and "Tag the release" in text
    assert rig.view("escalations") == rig.human.notice.list().items == []
    with refused("already_resolved"):
        rig.human.queue.resolve(id, decision="No")


def test_a_persons_gate_stays_shut_whatever_else_happens(rig):
    needed = rig.create("qa")
    id = rig.create(after=[needed], expires_at=rig.clock.at("1h"))
    rig.dev.queue.block(id, wake_after="1m", **QUESTION)

    def still_waits():
        assert (rig.item(id).state, rig.item(id).blocked_on) == ("blocked", "human@host")
        assert [row["id"] for row in rig.view("escalations")] == [id]
        assert [n.item_id for n in rig.human.notice.list().items if n.action] == [id]

    rig.qa.queue.complete(needed)
    rig.advance("2h")
    rig.restart()
    still_waits()
    queue = rig.dev.queue
    for move in (
        queue.claim,
        queue.complete,
        queue.fail,
        queue.unblock,
        lambda id: queue.fail(id, retry=True),
        lambda id: queue.block(id, wake_after=1),
        lambda id: queue.update(id, state="done", closure_reason="no-follow-on"),
        lambda id: queue.update(id, state="done", closure_reason="denied"),
    ):
        with refused("waiting_on_person"):
            move(id)
    for impostor in (rig.dev, rig.client()):
        with refused("human_required"):
            impostor.queue.resolve(id, decision="Yes")
    rig.lead.queue.fallback(id, destination="qa")
    still_waits()
    id = rig.qa.queue.handoff(id, to="dev").created.id
    still_waits()
    item = rig.human.queue.resolve(id, decision="Yes").item
    assert (item.state, item.expires_at) == ("pending", rig.clock.at("1h"))
    assert rig.dev.queue.claim(id).item.decision == "Yes"


def test_releasing_a_row_leaves_it_waiting_on_the_person(rig):
    id = asked(rig)
    item = rig.dev.queue.unclaim(id).item
    assert (item.state, item.holder, item.blocked_on) == ("blocked", None, "human@host")


def test_canceling_a_question_tells_the_person(rig):
    id = asked(rig)
    rig.lead.queue.cancel(id)
    assert [notice.kind for notice in rig.read_notices("human@host")] == ["withdrawn"]


def test_resolving_a_row_addressed_to_a_person_completes_it(rig):
    id = rig.create("human", "Which vendor?")
    with refused("human_required"):
        rig.client().queue.complete(id)
    with refused("human_required"):
        rig.lead.queue.fallback(id, destination="dev")
    assert rig.human.queue.resolve(id, decision="The cheaper one").item.state == "done"
    assert "The cheaper one" in news(rig, "lead@shop")


def test_the_owner_ends_a_wait_that_is_not_on_a_person(rig):
    id = rig.claimed()
    rig.dev.queue.block(id, wake_after="1h")
    with refused("not_holder"):
        rig.qa.queue.unblock(id)
    assert rig.dev.queue.unblock(id).item.state == "in-progress"
    rig.advance("2h")
    assert "woken" not in rig.history(id)
