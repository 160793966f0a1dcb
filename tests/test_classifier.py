"""The classifier's lease, and classifications that route."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest

from rigctl import RigError
from tests.support.rig import refused


def emit(rig, body="Search is slow\nIt takes 9 s.", **fields):
    return rig.dev.stream.emit(body=body, **fields).item.id


def route(rig, id, **fields):
    return rig.lead.project.classify(id, **{"destination": "qa"} | fields)


def rows(rig):
    return rig.human.queue.list(all=True, limit=1000).items


def test_of_many_that_race_for_the_lease_one_wins_and_the_rest_learn_who(rig):
    clients = [rig.client("lead@shop", f"w{n}") for n in range(8)]
    start = Barrier(8)

    def acquire(client):
        start.wait()
        try:
            return client.project.lease_acquire().lease
        except RigError as error:
            return error

    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(acquire, clients))
    losers = [outcome for outcome in outcomes if isinstance(outcome, RigError)]
    winner = rig.dev.project.lease_show().lease
    assert [error.code for error in losers] == ["already_claimed"] * 7
    assert all(f"lead@shop (worker {winner.worker})" in error.message for error in losers)


def test_each_rig_has_a_lease_of_its_own(rig):
    rig.human.seat.add(["ops@depot"])
    id = emit(rig)
    ops = rig.client("ops@depot")
    assert ops.project.lease_acquire().lease.rig == "depot"
    assert rig.lead.project.lease_show().lease is None
    with refused("lease_required"):
        ops.project.classify(id, action="ignore")


def test_heartbeats_and_classifying_keep_a_lease_and_silence_frees_it(rig):
    id = emit(rig)
    rig.lead.project.lease_acquire(ttl="10m")
    for sign_of_life in (rig.lead.project.lease_heartbeat, lambda: route(rig, id)):
        rig.advance("9m")
        sign_of_life()
    assert rig.dev.project.lease_show().lease.expires_at == rig.clock.at("10m")
    rig.advance("10m")
    assert rig.dev.project.lease_show().lease is None
    with refused("claim_lost"):
        route(rig, emit(rig))
    assert rig.qa.project.lease_acquire().lease.attempt == 2
    for late in (rig.lead.project.lease_heartbeat, rig.lead.project.lease_release):
        with refused("claim_lost"):
            late()
    assert rig.dev.project.lease_show().lease.holder == "qa@shop"


def test_time_without_a_daemon_does_not_count_against_a_classifier(rig):
    rig.lead.project.lease_acquire(ttl="10m")
    rig.jump("8h")
    rig.restart()
    assert rig.lead.project.lease_heartbeat().lease.attempt == 1


def test_a_released_or_retired_holders_lease_is_free(rig):
    rig.lead.project.lease_acquire()
    assert rig.lead.project.lease_release().lease is None
    rig.qa.project.lease_acquire()
    rig.human.seat.retire("qa@shop", to="dev@shop")
    assert rig.lead.project.lease_acquire().lease.attempt == 3
    assert rig.lead.project.lease_heartbeat().lease.holder == "lead@shop"


def test_only_a_controller_reclaims_a_live_lease(rig):
    rig.lead.project.lease_acquire(ttl="1m")
    for client in (rig.dev, rig.client()):
        with refused("human_required"):
            client.project.reclaim_classifier()
    with refused("holder_alive"):
        rig.human.project.reclaim_classifier(if_dead=True)
    rig.human.project.reclaim_classifier()
    assert [notice.kind for notice in rig.read_notices("lead@shop")] == ["displaced"]
    rig.qa.project.lease_acquire(ttl="1m")
    rig.advance("1m")
    assert rig.dev.project.reclaim_classifier(if_dead=True).lease is None


def test_a_displaced_classifier_that_looks_like_the_new_one_is_told_apart_by_its_attempt(rig):
    id = emit(rig)
    old = rig.lead.project.lease_acquire().lease.attempt
    rig.human.project.reclaim_classifier()
    new = rig.lead.project.lease_acquire().lease.attempt
    with refused("attempt_required"):
        route(rig, id)
    with refused("claim_lost"):
        route(rig, id, attempt=old)
    assert route(rig, id, attempt=new).item


@pytest.mark.parametrize("meanwhile", ["nothing", "reclaimed earlier", "held by another"])
def test_retaking_ones_own_lapsed_lease_needs_no_attempt_unless_it_was_taken_away(rig, meanwhile):
    id = emit(rig)
    old = rig.lead.project.lease_acquire(ttl="1m").lease.attempt
    if meanwhile == "reclaimed earlier":
        rig.human.project.reclaim_classifier()
        rig.lead.project.lease_acquire(ttl="1m")
    rig.advance("2m")
    if meanwhile == "held by another":
        rig.qa.project.lease_acquire()
        rig.qa.project.lease_release()
    rig.lead.project.lease_acquire()
    with refused("claim_lost"):
        route(rig, id, attempt=old)
    if meanwhile == "nothing":
        assert route(rig, id).item
    else:
        with refused("attempt_required"):
            route(rig, id)


def test_two_classifiers_race_one_is_displaced_and_each_observation_is_classified_once(rig):
    ids = [emit(rig, f"Observation {n}") for n in range(60)]
    first, second = rig.client("lead@shop", "first"), rig.client("lead@shop", "second")
    under_way, taken_over = Event(), Event()

    def work(client, kind):
        """Each works through the same list, and goes on whatever it is told."""
        outcomes = []
        for id in ids:
            try:
                client.project.classify(id, type=kind, destination="qa")
                outcomes.append("ok")
            except RigError as error:
                outcomes.append(error.code)
            if len(outcomes) == 10:
                under_way.set()
            if len(outcomes) == 40:
                assert taken_over.wait(30)
        return outcomes

    first.project.lease_acquire()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(work, first, "first")
        assert under_way.wait(30)
        rig.human.project.reclaim_classifier()
        second.project.lease_acquire()
        taken_over.set()
        later, earlier = work(second, "second"), running.result()
    won = earlier.count("ok")
    assert 10 <= won <= 40
    assert earlier == ["ok"] * won + ["claim_lost"] * (60 - won)
    assert later == ["already_classified"] * won + ["ok"] * (60 - won)
    verdicts = rig.lead.project.list().items
    assert [verdict.type for verdict in verdicts] == ["first"] * won + ["second"] * (60 - won)
    assert sorted(v.item_id for v in verdicts) == sorted(row.id for row in rows(rig))


def test_classifying_opens_a_typed_row_and_the_two_point_at_each_other(rig):
    id = emit(rig, hint_tags=["search"])
    rig.lead.project.lease_acquire()
    reply = route(rig, id[-8:], type="Bug", urgency="urgent", maturity="raw", confidence=0.9)
    row = rig.item(reply.item.id)
    assert (row.destination, row.source, row.priority) == ("qa@shop", "lead@shop", "urgent")
    assert (row.summary, row.body) == ("Search is slow", "Search is slow\nIt takes 9 s.")
    assert row.tags == ["search", f"stream:{id}", "type:bug"]
    assert rig.dev.stream.show(id).item.item_id == row.id
    shown = rig.dev.project.show(id)
    assert (shown.classification, shown.item.id) == (reply.classification, row.id)
    assert (shown.classification.maturity, shown.classification.confidence) == ("raw", "0.9")
    assert [notice.item_id for notice in rig.read_notices("qa@shop")] == [row.id]
    assert rig.dev.stream.list(unclassified=True).items == []


def test_hints_are_defaults_but_route_nothing_unless_asked(rig):
    hints = {"hint_destination": "qa", "hint_type": "bug", "hint_urgency": "critical"}
    classify = rig.lead.project.classify
    rig.lead.project.lease_acquire()
    row = classify(emit(rig, **hints), action="create").item
    assert (row.destination, row.priority, row.tags[-1]) == ("qa@shop", "critical", "type:bug")
    assert classify(emit(rig, **hints), type="idea").item is None
    assert classify(emit(rig), action="ignore", destination="qa").item is None
    assert len(rows(rig)) == 1
    listed = rig.dev.project.list
    assert [len(listed(action="ignore").items), len(listed(type="IDEA").items)] == [2, 1]
    assert [len(listed(destination="qa").items), len(listed(classifier="qa").items)] == [2, 0]


def test_a_refused_classification_leaves_the_observation_unclassified(rig):
    id, archived = emit(rig), emit(rig)
    rig.dev.stream.archive(archived)
    with refused("lease_required"):
        route(rig, id)
    rig.lead.project.lease_acquire()
    with refused("unknown_seat"):
        route(rig, id, destination="enginer")
    with refused("invalid"):
        route(rig, id, destination=None, action="create")
    with refused("wrong_state"):
        route(rig, archived)
    with refused("not_found"):
        rig.dev.project.show(id)
    assert [entry.id for entry in rig.dev.stream.list(unclassified=True).items] == [id]
    assert rows(rig) == []


def test_an_identical_repeat_returns_the_first_result_and_another_verdict_is_refused(rig):
    id = emit(rig)
    rig.lead.project.lease_acquire()
    first = route(rig, id, type="bug", dedupe_key="slow")
    rig.advance("1m")
    assert route(rig, id, type="bug", dedupe_key="slow") == first
    with refused("already_classified"):
        route(rig, id, type="idea", dedupe_key="slow")
    assert rig.history(first.item.id) == ["created"]


def test_a_duplicate_is_a_note_on_the_open_row_wherever_that_has_been_handed(rig):
    rig.lead.project.lease_acquire()
    first = route(rig, emit(rig), dedupe_key="slow").item.id
    current = rig.qa.queue.handoff(first, to="dev").created.id
    rig.dev.queue.claim(current)
    rig.read_notices("dev@shop")
    again = emit(rig, "Still slow, on mobile too")
    reply = route(rig, again, dedupe_key="slow", urgency="critical")
    assert (reply.item.id, reply.classification.deduplicated) == (current, True)
    noted = rig.dev.queue.transitions(current).items[-1]
    assert "on mobile too" in noted.note
    assert noted.detail == {"observation": again}
    assert [(n.item_id, n.priority) for n in rig.read_notices("dev@shop")] == [
        (current, "critical")
    ]
    assert not route(rig, emit(rig), dedupe_key="other").classification.deduplicated
    rig.dev.queue.complete(current)
    assert not route(rig, emit(rig), dedupe_key="slow").classification.deduplicated
    assert len(rows(rig)) == 4


def test_a_requeued_row_still_stands_for_its_key(rig):
    rig.lead.project.lease_acquire()
    failed = route(rig, emit(rig), dedupe_key="slow").item.id
    rig.qa.queue.fail(failed)
    requeued = rig.lead.queue.requeue(failed).item.id
    assert route(rig, emit(rig), dedupe_key="slow").item.id == requeued


def test_a_burst_of_observations_wakes_the_classifier_once(rig):
    rig.lead.project.lease_acquire()
    for n in range(20):
        emit(rig, f"Observation {n}")
    [notice] = rig.read_notices("lead@shop")
    assert "rigctl stream list --unclassified" in notice.text
    rig.lead.stream.emit(body="Its own")
    assert rig.read_notices("lead@shop") == []
