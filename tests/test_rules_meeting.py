"""Where two of the queue's rules meet: gates, requeues, parents, notes and shared batches."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import pairwise

import pytest

from rigctl.api import limits
from rigctl.api.queue import Claim, QueueApi
from rigctl.errors import invalid
from rigd.domain import opening
from rigd.domain.jobs import job_for
from rigd.model.caller import Credentials
from rigd.store.jobs import Job
from tests.support.rig import refused
from tests.support.tamper import sound


def ask(rig, id, person="human"):
    rig.dev.queue.block(id, on=person, summary="Drop the table?", evidence_ref="plan.md")


def close_into(client, id, target):
    client.queue.update(id, state="done", closure_reason="blocked_on", closure_target=target)


def outcomes(rig, seat):
    return [notice.text for notice in rig.read_notices(seat) if notice.kind == "outcome"]


def test_cancelling_and_requeuing_is_no_way_past_a_persons_gate(rig):
    rig.human.seat.add(["owner@shop"], human=True)
    id = rig.claimed()
    dependent = rig.create("qa@shop", after=[id])
    ask(rig, id, "owner")
    rig.dev.queue.cancel(id)
    rig.read_notices("owner@shop")
    again = rig.dev.queue.requeue(id).item
    assert (again.state, again.blocked_on) == ("blocked", "owner@shop")
    with refused("waiting_on_person"):
        rig.dev.queue.complete(again.id)
    [question] = rig.read_notices("owner@shop")
    assert (question.item_id, question.kind) == (again.id, "question")
    rig.human.queue.resolve(again.id, decision="Yes")
    rig.dev.queue.cancel(again.id)
    last = rig.dev.queue.requeue(again.id).item  # a question that was answered stays answered
    assert (last.state, last.decision) == ("pending", "Yes")
    rig.dev.queue.complete(last.id)
    rig.qa.queue.claim(dependent)
    sound(rig)


@pytest.mark.parametrize("wait", ["after", "block"])
def test_a_child_cannot_close_into_a_parent_that_would_then_wait_for_itself(rig, wait):
    parent = rig.claimed()
    first = rig.create("qa@shop", parent=parent)
    second = rig.create("qa@shop", parent=parent, after=[first] if wait == "after" else None)
    if wait == "block":
        rig.qa.queue.block(second, on=first)
    rig.dev.queue.block(parent, on="children")
    with refused("cycle"):
        close_into(rig.qa, first, parent)
    rig.qa.queue.complete(first)
    close_into(rig.qa, second, parent)
    assert rig.item(parent).state == "in-progress"
    sound(rig)


def test_a_requeued_child_never_becomes_its_own_parent(rig):
    parent = rig.claimed()
    child = rig.create("qa@shop", parent=parent)
    close_into(rig.dev, parent, child)
    rig.qa.queue.fail(child, error="No luck")
    assert rig.qa.queue.requeue(child).item.parent == parent


def test_a_handoff_carries_a_failed_dependency_along(rig):
    needed = rig.claimed()
    id = rig.create("qa@shop", after=[needed])
    rig.dev.queue.fail(needed, error="No luck")
    successor = rig.qa.queue.handoff(id, to="lead").created
    assert successor.waiting.on == "failed-dependency"
    with refused("gated"):
        rig.lead.queue.claim(successor.id)
    rig.dev.queue.complete(rig.lead.queue.requeue(needed).item.id)
    assert rig.item(successor.id).waiting.on == "claim"
    sound(rig)


def test_expiry_pauses_only_for_the_part_of_a_wait_that_was_on_a_person(rig):
    id = rig.claimed(expires_at=rig.clock.at("1h"))
    before = rig.item(id)
    rig.dev.queue.block(id, wake_after="55m")
    rig.advance("50m")
    ask(rig, id)
    rig.advance("5m")
    after = rig.human.queue.resolve(id, decision="Yes").item
    assert after.expires_at - before.expires_at == timedelta(minutes=5)
    assert after.closure_required_at - before.closure_required_at == timedelta(minutes=55)


def test_a_retry_does_not_make_a_row_due_early(rig):
    id = rig.create(not_before=rig.clock.at("2d"))
    due = rig.item(id).not_before
    assert rig.dev.queue.fail(id, error="Not yet", retry=True).item.not_before == due


def test_an_outcome_quotes_how_the_row_ended_and_not_an_earlier_decision(rig):
    id = rig.claimed()
    ask(rig, id)
    rig.human.queue.resolve(id, decision="Go ahead")
    last = rig.dev.queue.handoff(id, to="human").created.id
    rig.human.queue.cancel(last, reason="Do not ship this")
    [text] = outcomes(rig, "lead@shop")
    assert text.endswith("ended canceled: Do not ship this")


def test_an_outcome_quotes_how_the_row_ended_and_not_an_earlier_error(rig):
    id = rig.claimed()
    rig.dev.queue.fail(id, error="Flaky network", retry=True)
    rig.human.queue.cancel(id, reason="Not needed")
    [text] = outcomes(rig, "lead@shop")
    assert text.endswith("ended canceled: Not needed")


def test_a_long_run_of_rows_closed_into_each_other_costs_the_same_at_each_step(rig):
    rows = [rig.create(body=f"Step {n}") for n in range(12)]
    rows.append(rig.qa.queue.create(destination="dev", body="The last").item.id)
    events = []
    for id, target in pairwise(rows):
        close_into(rig.dev, id, target)
        events.append(rig.sql("SELECT seq FROM head")[0][0])
    assert events[-1] - events[-2] == events[2] - events[1]
    rig.dev.queue.complete(rows[-1])
    assert (len(outcomes(rig, "lead@shop")), len(outcomes(rig, "qa@shop"))) == (1, 1)


def test_the_note_of_a_release_reaches_the_next_claimer(rig):
    id = rig.qa.queue.handoff(rig.create("qa@shop"), to="dev", note="Use staging").created.id
    for _ in range(2):
        rig.dev.queue.claim(id)
        rig.dev.queue.unclaim(id, note="Half is done")
    assert rig.dev.queue.claim(id).item.continuation == "Use staging\n\nHalf is done"


def test_notes_do_not_pile_up_without_end_along_a_chain(rig):
    id = rig.create()
    for letter in "abcde":
        id = rig.dev.queue.handoff(id, to="dev", note=letter * (limits.NOTE // 3)).created.id
    assert set(rig.item(id).continuation) == set("de\n")


def test_a_large_job_that_is_refused_late_leaves_nothing(rig, monkeypatch):
    monkeypatch.setattr("rigd.store.tx.UNWRITTEN_ROWS", 2)

    def fill(tx):
        for n in range(9):
            opening.open_row(tx, tx.roster["dev@shop"], None, {"body": str(n), "summary": str(n)})
        raise invalid("the last entry is wrong")

    with refused("invalid"):
        rig.write(fill)
    id = rig.create()
    assert [item.id for item in rig.dev.queue.list().items] == [id]
    assert len(rig.dev.notice.list().items) == 1
    sound(rig)


def test_a_refused_claim_does_not_cost_a_row_its_place_in_a_shared_batch(rig):
    first = rig.create(priority="critical")
    rig.create()
    dev = Credentials(seat="dev@shop")
    jobs = [job_for(QueueApi.claim, Claim(next=True, lease=lease), dev) for lease in ("0s", None)]

    async def together():
        await rig.service.store.writer.submit([*jobs, Job(lambda tx: None)])

    rig.on_loop(together())
    assert jobs[0].outcome.code == "invalid"
    assert jobs[1].outcome[0].item.id == first


@pytest.mark.parametrize("kind", ["closed", "displaced"])
def test_a_holder_is_told_when_another_worker_of_its_seat_takes_its_row_away(rig, kind):
    source, holder = rig.client("dev@shop", "a"), rig.client("dev@shop", "b")
    id = holder.queue.claim(source.queue.create(destination="dev", body="Do").item.id).item.id
    if kind == "closed":
        source.queue.cancel(id)
    else:
        source.queue.fallback(id, destination="qa", reason="Too slow")
    assert [notice.kind for notice in holder.notice.wait(timeout=0).items] == [kind]
    assert source.notice.wait(timeout=0).items == []


@pytest.mark.parametrize("engine", [""], ids=["sqlite"])
def test_a_holder_can_read_its_row_while_the_store_cannot_be_written(rig):
    id = rig.claimed()
    with closing(sqlite3.connect(rig.home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert rig.dev.queue.show(id).item.state == "in-progress"


def test_pages_of_one_rigs_history_leave_out_the_rigs_on_either_side(rig):
    rig.human.seat.add(["dev@art", "dev@zoo"])
    ours = [rig.create(f"dev@{name}") for name in ("art", "shop", "zoo") * 3][1::3]
    first = rig.dev.queue.list(all=True, limit=2)
    rest = rig.dev.queue.list(all=True, limit=2, cursor=first.next_cursor)
    assert [item.id for item in first.items + rest.items] == ours[::-1]
