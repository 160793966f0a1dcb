"""One holder: who may move a row, and the fence around a displaced worker."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigctl import RigError
from rigd.domain.schedule import ready_topic
from tests.support.rig import refused, until

MOVES = {
    "complete": lambda queue, id, **extra: queue.complete(id, **extra),
    "fail": lambda queue, id, **extra: queue.fail(id, **extra),
    "fail --retry": lambda queue, id, **extra: queue.fail(id, retry=True, **extra),
    "unclaim": lambda queue, id, **extra: queue.unclaim(id, **extra),
    "heartbeat": lambda queue, id, **extra: queue.heartbeat(id, **extra),
    "handoff": lambda queue, id, **extra: queue.handoff(id, to="lead", **extra),
    "block": lambda queue, id, **extra: queue.block(id, wake_after="1m", **extra),
    "fallback": lambda queue, id, **extra: queue.fallback(id, destination="qa", **extra),
    "cancel": lambda queue, id, **extra: queue.cancel(id, **extra),
    "update": lambda queue, id, **extra: queue.update(
        id, state="done", closure_reason="denied", **extra
    ),
}


def test_nobody_but_the_holder_moves_a_row(rig):
    id = rig.claimed()
    before = rig.item(id)
    for stranger in (rig.qa, rig.client("dev@shop", "another"), rig.client()):
        for move in MOVES.values():
            with refused("not_holder"):
                move(stranger.queue, id)
    assert rig.item(id) == before
    assert rig.history(id) == ["created", "claimed"]


def test_the_source_may_only_cancel_and_reroute(rig):
    for name, move in MOVES.items():
        id = rig.claimed()
        if name in ("cancel", "fallback"):
            move(rig.lead.queue, id)
            assert id in [notice.item_id for notice in rig.read_notices("dev@shop")]
        else:
            with refused("not_holder"):
                move(rig.lead.queue, id)


def test_only_the_destination_claims(rig):
    id = rig.create()
    for other in (rig.qa, rig.lead, rig.human):
        with refused("not_destination"):
            other.queue.claim(id)
    with refused("not_destination"):
        rig.qa.queue.claim(next=True, from_="dev")


def test_one_wins_a_race_and_the_losers_learn_who(rig):
    id = rig.create()

    def claim(worker):
        try:
            return rig.client("dev@shop", worker).queue.claim(id).item
        except RigError as error:
            return error

    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(claim, [f"w{n}" for n in range(8)]))
    losses = [result for result in results if isinstance(result, RigError)]
    assert [loss.code for loss in losses] == ["already_claimed"] * 7
    assert all(f"worker {rig.item(id).worker}" in loss.message for loss in losses)


def test_force_is_for_named_people_and_is_recorded(rig):
    id = rig.claimed()
    for impostor in (rig.lead, rig.client()):
        with refused("human_required"):
            impostor.queue.complete(id, force=True)
    with refused("not_holder"):
        rig.human.queue.complete(id)
    rig.human.queue.complete(id, force=True)
    last = rig.human.queue.transitions(id).items[-1]
    assert (last.actor, last.auth, last.detail) == ("human@host", "declared", {"forced": True})


def test_a_displaced_holder_may_only_leave_a_note(rig):
    a, b = rig.client("dev@shop", "a"), rig.client("dev@shop", "b")
    id = a.queue.claim(rig.create()).item.id
    held = b.queue.claim(id, takeover=True).item
    assert (held.worker, held.attempt, held.failures) == ("b", 2, 0)
    for move in MOVES.values():
        with refused("claim_lost"):
            move(a.queue, id)
    assert rig.item(id) == held
    a.queue.update(id, note="I had got as far as the index")
    assert b.queue.complete(id).item.state == "done"
    with refused("claim_lost"):
        a.queue.complete(id)


def test_holders_that_look_alike_are_told_apart_by_attempt(rig):
    id = rig.claimed()
    rig.human.queue.unclaim(id, force=True)
    with refused("claim_lost"):
        rig.dev.queue.complete(id)
    assert rig.dev.queue.claim(id).item.attempt == 2
    with refused("attempt_required"):
        rig.dev.queue.complete(id)
    with refused("claim_lost"):
        rig.dev.queue.complete(id, attempt=1)
    assert rig.dev.queue.complete(id, attempt=2).item.state == "done"


def test_no_lock_is_left_however_a_row_leaves_in_progress(rig):
    def lapse_and_retry(id):
        rig.advance("2m")
        rig.human.queue.retry(id)

    def there_and_back(id):
        rig.lead.queue.fallback(id, destination="qa")
        rig.lead.queue.fallback(id, destination="dev")

    first, rightful = rig.client("dev@shop", "first"), rig.client("dev@shop", "rightful")
    for leave in (
        first.queue.unclaim,
        lambda id: rig.human.queue.unclaim(id, force=True),
        lambda id: (first.queue.fail(id, retry=True), rig.advance("10s")),
        lambda id: (
            first.queue.block(id, wake_after="5s"),
            first.queue.unclaim(id),
            rig.advance("5s"),
        ),
        lapse_and_retry,
        there_and_back,
    ):
        id = first.queue.claim(rig.create(), lease="1m").item.id
        leave(id)
        item = rig.item(id)
        assert (item.state, item.holder, item.lease_expires_at) == ("pending", None, None)
        assert rightful.queue.claim(id).item.lease_expires_at is None
        assert rightful.queue.complete(id).item.state == "done"


def test_only_failures_count_against_the_attempts(rig):
    id = rig.create(max_attempts=2)
    for _ in range(3):
        rig.dev.queue.claim(id)
        rig.dev.queue.unclaim(id)
    rig.dev.queue.claim(id)
    item = rig.dev.queue.fail(id, error="Flaky", retry=True).item
    assert (item.state, item.attempt, item.failures) == ("pending", 4, 1)
    with refused("not_due"):
        rig.dev.queue.claim(id)
    rig.advance("5s")
    assert rig.dev.queue.claim(id).item.error == "Flaky"
    assert rig.dev.queue.fail(id, retry=True).item.state == "exhausted"


def test_a_lapsed_lease_awaits_a_controller(rig):
    id = rig.dev.queue.claim(rig.create(max_attempts=2), lease="10m").item.id
    for decide in (rig.human.queue.retry, rig.human.queue.expire):
        with refused("lease_not_lapsed"):
            decide(id)
    with refused("attempts_remain"):
        rig.human.queue.exhaust(id)
    rig.advance("11m")
    item = rig.item(id)
    assert (item.state, item.holder, item.waiting.on) == ("in-progress", "dev@shop", "controller")
    for verb in ("retry", "expire", "exhaust", "revoke"):
        with refused("human_required"):
            getattr(rig.lead.queue, verb)(id)
    with refused("invalid"):
        rig.human.queue.retry(id, backoff="25h")
    assert rig.human.queue.retry(id, backoff="1m").item.not_before == rig.clock.at("1m")
    rig.advance("1m")
    rig.dev.queue.claim(id, lease="1m")
    rig.advance("2m")
    with refused("attempts_exhausted"):
        rig.human.queue.retry(id)
    for _ in range(2):
        assert rig.human.queue.exhaust(id).item.state == "exhausted"


@pytest.mark.parametrize(
    ("verb", "state", "reason"),
    [
        ("cancel", "canceled", "canceled"),
        ("expire", "expired", "lease_expired"),
        ("exhaust", "exhausted", "attempts_exhausted"),
        ("revoke", "revoked", "authority_revoked"),
    ],
)
def test_each_decision_has_its_own_ending(rig, verb, state, reason):
    id = rig.dev.queue.claim(rig.create(max_attempts=1), lease="1m").item.id
    rig.advance("2m")
    item = getattr(rig.human.queue, verb)(id).item
    assert (item.state, item.closure_reason) == (state, reason)


def test_any_call_by_the_holder_that_names_the_row_shows_life(rig):
    id = rig.dev.queue.claim(rig.create(), lease="10m").item.id
    queue = rig.dev.queue
    for call in (
        queue.heartbeat,
        queue.show,
        queue.transitions,
        lambda id: queue.update(id, note="On it"),
    ):
        rig.advance("9m")
        call(id)
    rig.advance("9m")
    rig.qa.queue.show(id)
    assert "lapsed" not in rig.history(id)
    rig.advance("2m")
    assert "lapsed" in rig.history(id)
    assert queue.heartbeat(id).item.waiting.on == "holder"


def test_a_waiting_claim_gets_the_next_row(rig):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(rig.dev.queue.claim, next=True, wait="1m")
        until(lambda: rig.listeners(ready_topic("dev@shop")))
        id = rig.create()
        assert waiting.result().item.id == id
    assert rig.dev.queue.claim(next=True, wait=0.01).reason == "empty"


def test_a_killed_waiter_does_not_get_the_next_row(rig):
    waiter = rig.spawn(
        "--as", "dev", "queue", "claim", "--next", "--wait", "5m", stderr=subprocess.DEVNULL
    )
    until(lambda: rig.listeners(ready_topic("dev@shop")))
    waiter.kill()
    waiter.communicate()
    id = rig.create()
    until(lambda: not rig.listeners(ready_topic("dev@shop")))
    assert rig.history(id) == ["created"]
