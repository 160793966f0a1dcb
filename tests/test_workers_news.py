"""Which of a seat's workers hears what, when workers come and go."""

import pytest


def new(client):
    return [notice.kind for notice in client.notice.wait(timeout=0).items]


@pytest.fixture
def workers(rig):
    return [rig.client("dev@shop", name) for name in "abc"]


@pytest.mark.parametrize("kind", ["closed", "displaced"])
def test_news_that_a_dead_worker_never_read_reaches_its_replacement(rig, workers, kind):
    dead, replacement, _ = workers
    id = dead.queue.claim(rig.create()).item.id
    if kind == "closed":
        rig.lead.queue.cancel(id)
    else:
        rig.lead.queue.fallback(id, destination="qa", reason="No sign of dev")
    assert new(replacement) == []
    rig.advance("15m")
    assert new(replacement) == [kind]
    replacement.notice.confirm(replacement.notice.brief().notices)
    assert replacement.notice.list().items == []


def test_a_note_on_an_open_row_waits_for_whoever_holds_it(rig, workers):
    dead, replacement, _ = workers
    id = dead.queue.claim(rig.create()).item.id
    rig.lead.queue.update(id, note="Use the staging database")
    rig.advance("15m")
    assert new(replacement) == ["reminder"]
    replacement.queue.claim(id, takeover=True)
    assert new(replacement) == ["note"]


def test_a_rows_new_holder_is_never_told_to_stop_work_on_it(rig, workers):
    dead, holder, other = workers
    id = dead.queue.claim(rig.create()).item.id
    rig.human.queue.unclaim(id, force=True)
    rig.advance("15m")
    holder.queue.claim(id)
    assert (new(holder), new(other)) == ([], ["displaced"])


@pytest.mark.parametrize("worker", ["a", None])
def test_a_worker_that_claims_a_row_back_is_not_told_to_stop(rig, worker):
    dev = rig.client("dev@shop", worker)
    id = dev.queue.claim(rig.create()).item.id
    rig.human.queue.unclaim(id, force=True)
    dev.queue.claim(id)
    assert dev.notice.list().items == []


def test_a_notices_number_can_be_pasted_into_ack(rig):
    rig.create()
    number = rig.cli("wait", "--as", "dev").stdout.split()[0]
    assert rig.cli("ack", number, "--as", "dev").stdout == "Acknowledged: 1\n"


def test_pickup_gives_its_evidence_in_plain_words(rig):
    rig.claimed(tier="deep")
    rig.human.pool.init("pages@shop", items=["one"])
    evidence = []
    for span in ("59s", "5m", "3h"):
        rig.advance(span)
        evidence.append([row["evidence"] for row in rig.view("pickup")])
    assert evidence == [
        [f"last sign of life {ago}", "waits for a worker"]
        for ago in ("just now", "5 min ago", "3 h ago")
    ]
