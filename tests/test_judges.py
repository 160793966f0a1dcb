"""Whoever is asked for a verdict is able to give it, wherever the row has been."""

import pytest

from tests.support.rig import refused


def asked(rig, *seats):
    return [seat for seat in seats if "verdict" in [n.kind for n in rig.read_notices(seat)]]


def from_a_pool(rig):
    rig.lead.pool.init("chores", items=["a"], require=["log,verdict=qa"])
    return rig.qa, rig.qa.queue.claim(from_="chores").item.id


def as_the_judges_heir(rig):
    id = rig.claimed(require=["log,verdict=qa"])
    rig.human.seat.retire("qa@shop", to="dev@shop")
    return rig.dev, id


@pytest.mark.parametrize("came", [from_a_pool, as_the_judges_heir])
def test_a_person_stands_in_for_a_judge_that_holds_the_row(rig, came):
    holder, id = came(rig)
    holder.artifact.put(id, "log", content=b"x")
    assert asked(rig, "human@host")
    for client, code in ((holder, "own_verdict"), (rig.lead, "denied")):
        with refused(code):
            client.queue.verdict(id, "pass")
    rig.human.queue.verdict(id, "pass")
    holder.queue.complete(id)


def test_a_person_does_not_stand_in_for_a_judge_that_can_answer(rig):
    id = rig.claimed(require=["log,verdict=qa"])
    rig.dev.artifact.put(id, "log", content=b"x")
    with refused("denied"):
        rig.human.queue.verdict(id, "pass")


def test_the_files_author_is_not_asked_after_it_hands_the_work_on(rig):
    first = rig.claimed(require=["log,verdict"])
    rig.dev.artifact.put(first, "log", content=b"x")
    second = rig.qa.queue.claim(rig.dev.queue.handoff(first, to="qa").created.id).item.id
    rig.qa.artifact.put(second, "log", content=b"x")
    assert asked(rig, "lead@shop", "dev@shop") == ["lead@shop"]


def test_a_row_is_not_rerouted_to_where_it_could_never_succeed(rig):
    rig.restart('[runtimes.live]\nseats = ["dev@shop"]')
    judged, bound = rig.create(require=["log,verdict=qa"]), rig.create(runtime_required=True)
    rig.human.queue.bind_runtime(bound, runtime="live")
    for id, code in ((judged, "invalid"), (bound, "not_admitted")):
        with refused(code):
            rig.lead.queue.fallback(id, destination="qa", reason="Busy")


@pytest.mark.parametrize(("heir", "told"), [("lead", "lead@shop"), ("dev", "human@host")])
def test_a_request_outlasts_its_judges_retirement(rig, heir, told):
    id = rig.claimed(require=["log,verdict=qa"])
    rig.dev.artifact.put(id, "log", content=b"x")
    rig.human.seat.retire("qa@shop", to=heir)
    assert asked(rig, "lead@shop", "dev@shop", "human@host") == [told]
    rig.client(told).queue.verdict(id, "pass")
    assert "verdict" not in [notice.kind for notice in rig.client(told).notice.list().items]
