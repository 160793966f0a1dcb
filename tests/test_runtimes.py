"""Rows that need a runtime, and the authority that they run under."""

import pytest

from tests.support.rig import refused
from tests.support.tamper import sound
from tests.support.tokens import with_token

RUNTIMES = """
[runtimes.open]
[runtimes.sandbox]
seats = ["dev@shop", "qa@shop"]
expires = "8h"
"""


@pytest.fixture
def rig(rig):
    rig.restart(RUNTIMES)
    yield rig
    sound(rig)


def bound(rig, require=None, **fields):
    id = rig.create(runtime_required=True, require=require)
    rig.human.queue.bind_runtime(id, runtime="sandbox", **fields)
    return id


def running(rig, **fields):
    return rig.dev.queue.claim(bound(rig, **fields)).item.id


def ending(rig, id):
    item = rig.item(id)
    return item.state, item.closure_reason


def test_it_waits_for_a_controller_who_is_told(rig):
    id = rig.create(runtime_required=True)
    assert (rig.item(id).state, rig.item(id).waiting.on) == ("awaiting-runtime", "runtime")
    assert rig.dev.queue.claim(next=True).reason == "waiting" and not rig.read_notices("dev@shop")
    assert "bind-runtime" in rig.read_notices("human@host")[0].text
    for client in (rig.lead, rig.dev, rig.client()):
        with refused("human_required"):
            client.queue.bind_runtime(id, runtime="sandbox")
    admin, _ = with_token(rig, "lead@shop", "admin")
    reply = admin.queue.bind_runtime(id, runtime="sandbox")
    assert (reply.item.state, reply.item.runtime) == ("pending", "sandbox")
    assert reply.authority.expires_at == rig.clock.at("8h")
    assert rig.read_notices("dev@shop")[0].item_id == id
    rig.dev.queue.claim(id)
    assert rig.dev.queue.complete(id).item.state == "done"


def test_only_a_person_requeues_one_that_ended_at_a_persons_gate(rig):
    id = running(rig)
    rig.dev.queue.block(id, on="human", summary="Deploy?", evidence_ref="plan.md")
    rig.dev.queue.cancel(id)
    with refused("human_required"):
        rig.dev.queue.requeue(id)
    assert rig.human.queue.requeue(id).item.state == "awaiting-runtime"


def test_its_owner_has_no_way_round_the_binding(rig):
    id, queue = rig.create(runtime_required=True), rig.dev.queue
    for move in (
        lambda: queue.claim(id),
        lambda: queue.complete(id),
        lambda: queue.fail(id, retry=True),
        lambda: queue.unclaim(id),
        lambda: queue.block(id, wake_after=1),
        lambda: queue.handoff(id, to="qa"),
        lambda: queue.update(
            id, state="done", closure_reason="handed_off_to", closure_target=rig.create()
        ),
    ):
        with refused("wrong_state"):
            move()
    assert rig.lead.queue.fallback(id, destination="qa").item.state == "awaiting-runtime"
    assert rig.lead.queue.cancel(id).item.state == "canceled"
    assert rig.lead.queue.requeue(id).item.state == "awaiting-runtime"


def test_a_binding_is_for_good_and_within_the_runtimes_terms(rig):
    id, bind = rig.create(runtime_required=True), rig.human.queue.bind_runtime
    for row, fields, code in (
        (id, {"runtime": "cloud"}, "unknown_runtime"),
        (id, {"runtime": "sandbox", "expires": "9h"}, "invalid"),
        (id, {"runtime": "sandbox", "authority": "authority-00000000"}, "not_found"),
        (rig.create(), {"runtime": "open"}, "wrong_state"),
        (rig.create("lead", runtime_required=True), {"runtime": "sandbox"}, "not_admitted"),
        (bound(rig), {"runtime": "open"}, "already_bound"),
    ):
        with refused(code):
            bind(row, **fields)
    assert bind(id, runtime="open").authority.expires_at is None


def test_authority_revoked_mid_run_ends_the_row_denied_and_no_other_ending_is_that(rig):
    id = running(rig)
    with refused("human_required"):
        rig.lead.queue.revoke_authority(id)
    assert rig.human.queue.revoke_authority(id, note="The key leaked").denied == [id]
    assert "Stop work" in rig.read_notices("dev@shop")[-1].text
    assert "The key leaked" in rig.read_notices("lead@shop")[-1].text
    with refused("already_closed"):
        rig.dev.queue.complete(id)
    chain = rig.lead.queue.show(id, full=True).execution
    assert chain.authority.state == "revoked" and "was revoked" in chain.disposition.why
    assert rig.human.queue.revoke_authority(id).denied == []

    others = canceled, revoked, failed, exhausted, expired = [running(rig) for _ in range(5)]
    rig.lead.queue.cancel(canceled)
    rig.human.queue.revoke(revoked)
    rig.dev.queue.fail(failed)
    rig.dev.queue.claim(expired, takeover=True, lease="1m")
    for _ in range(2):
        rig.dev.queue.fail(exhausted, retry=True)
        rig.advance("2m")
        rig.dev.queue.claim(exhausted)
    rig.human.queue.exhaust(exhausted)
    rig.human.queue.expire(expired)
    assert [ending(rig, each)[0] for each in (id, *others)] == [
        *("denied", "canceled", "revoked", "failed", "exhausted", "expired")
    ]


def test_an_authority_that_expires_ends_every_row_that_shares_it(rig):
    first, done = running(rig, expires="1h"), rig.create(runtime_required=True)
    shared = rig.lead.queue.show(first, full=True).execution.authority.id
    second, own = bound(rig, authority=shared), running(rig)
    rig.human.queue.bind_runtime(done, runtime="sandbox", authority=shared)
    rig.dev.queue.complete(done)
    rig.clock.ms += 3_600_000  # and no alarm has rung yet
    with refused("already_closed"):
        rig.dev.queue.complete(first)
    assert ending(rig, first) == ending(rig, second) == ("denied", "authority_lost")
    assert (rig.item(done).state, rig.item(own).state) == ("done", "in-progress")
    with refused("authority_lost"):
        bound(rig, authority=shared)


STEPS = {
    "takeover": lambda rig, id: rig.dev.queue.claim(id, takeover=True),
    "put": lambda rig, id: rig.dev.artifact.put(id, "log", content=b"y"),
    "verdict": lambda rig, id: rig.qa.queue.verdict(id, "pass"),
    "complete": lambda rig, id: rig.dev.queue.complete(id),
    "handoff": lambda rig, id: rig.dev.queue.handoff(id, to="qa"),
    "fail": lambda rig, id: rig.dev.queue.fail(id),
}


@pytest.mark.parametrize("step", STEPS)
def test_authority_is_checked_afresh_at_each_step(rig, step):
    id = running(rig, require=["log,verdict"])
    rig.dev.artifact.put(id, "log", content=b"x")
    rig.qa.queue.verdict(id, "pass")
    rig.restart("[runtimes.open]")
    with refused("authority_lost"):
        STEPS[step](rig, id)
    assert ending(rig, id) == ("denied", "authority_lost")


def test_a_claim_passes_over_a_row_that_has_lost_its_authority(rig):
    named, in_line, canceled, plain = bound(rig), bound(rig), bound(rig), rig.create()
    rig.restart('[runtimes.sandbox]\nseats = ["qa@shop"]')
    assert rig.lead.queue.cancel(canceled).item.state == "canceled"
    with refused("authority_lost"):
        rig.dev.queue.claim(named)
    assert rig.dev.queue.claim(next=True).item.id == plain
    assert ending(rig, named) == ending(rig, in_line) == ("denied", "authority_lost")


def test_the_binding_goes_with_a_handoff_and_not_with_a_requeue(rig):
    id = running(rig)
    with refused("not_admitted"):
        rig.dev.queue.handoff(id, to="lead")
    second = rig.dev.queue.handoff(id, to="qa").created
    assert (second.state, second.runtime) == ("pending", "sandbox")
    assert rig.human.queue.revoke_authority(id).denied == [second.id]
    third = rig.qa.queue.requeue(second.id).item
    assert (third.state, third.runtime) == ("awaiting-runtime", None)
