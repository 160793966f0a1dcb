"""One key for a whole batch: each call in it still has one effect, and its own first reply."""

import pytest

from rigctl.errors import Invalid
from rigd.model.events import MARK
from tests.support.batch import create, send
from tests.support.tamper import sound


def bodies(rig):
    return [body for (body,) in rig.sql("SELECT body FROM item ORDER BY no")]


def test_a_batchs_replies_share_a_row_and_each_is_given_again(rig):
    calls = [create("One"), create("Two\nlines\u2028and more"), create("One")]
    first = send(rig, calls)
    assert len(rig.sql("SELECT id FROM reply WHERE id = 'k'")) == 1
    rig.restart()
    assert send(rig, calls) == first
    assert bodies(rig) == ["One", "Two\nlines\u2028and more", "One"]


def test_a_long_batch_is_stored_in_parts_and_given_again_whole(rig):
    calls = [create(f"Row {n}") for n in range(300)] + [("queue.claim", {"next": True})] * 300
    first = send(rig, calls)
    lengths = [length for (length,) in rig.sql("SELECT length(lines) FROM reply WHERE id = 'k'")]
    assert len(lengths) > 1 and max(lengths) < 40_000
    assert send(rig, calls) == first
    assert len(bodies(rig)) == 300


def test_a_call_that_was_refused_runs_in_the_repeat_and_then_has_its_own_reply(rig):
    calls = [create("Early", "ops"), create("Taken"), ("queue.create", {"body": "Malformed"})]
    refusal, taken, malformed = send(rig, calls)
    assert (refusal, malformed) == ("unknown_seat", "invalid")
    rig.human.seat.add(["ops@shop"])
    calls[2] = create("Mended")
    second = send(rig, calls)
    assert second[1] == taken and send(rig, calls) == second
    assert bodies(rig) == ["Taken", "Early", "Mended"]


def test_another_request_in_a_calls_place_is_a_conflict(rig):
    first = send(rig, [create("One"), create("Two")])
    assert send(rig, [create("One"), create("Other")]) == [first[0], "key_conflict"]
    assert bodies(rig) == ["One", "Two"]


def test_a_key_belongs_to_its_seat(rig):
    assert send(rig, [create("Go")]) != send(rig, [create("Go")], seat="qa@shop")
    assert bodies(rig) == ["Go", "Go"]


def test_a_calls_own_key_comes_before_its_batchs(rig):
    own = "queue.create", {"destination": "dev", "body": "Own", "key": "mine"}
    [_, first] = send(rig, [create("One"), own])
    assert send(rig, [own], key="another") == [first]
    assert bodies(rig) == ["One", "Own"]


def test_reads_and_writes_of_several_steps_may_stand_between_the_writes(rig):
    id = rig.claimed()
    put = "artifact.put", {"id": id, "name": "log", "content": "aGk="}
    calls = [create("One"), put, create("Two"), ("seat.list", {}), put, create("Three")]
    first, second = send(rig, calls), send(rig, calls)
    del first[3], second[3]
    assert first == second and first[1] != first[3]
    assert bodies(rig)[1:] == ["One", "Two", "Three"]
    assert len(rig.sql("SELECT id FROM artifact")) == 2


def test_redaction_reaches_into_a_shared_row_and_leaves_its_other_replies(rig):
    calls = [create("Harmless"), create("The password is tulip-47"), create("Harmless too")]
    first = send(rig, calls)
    rig.human.audit.redact(first[1]["item"]["id"])
    assert "tulip" not in repr(rig.sql("SELECT * FROM reply"))
    before, secret, after = send(rig, calls)
    assert (before, secret["item"]["body"], after) == (first[0], MARK, first[2])
    sound(rig)


def test_an_automatic_key_goes_after_a_day_with_all_its_parts(rig):
    send(rig, [create(f"Row {n}") for n in range(100)], key="auto:1")
    assert len(rig.sql("SELECT id FROM reply WHERE id = 'auto:1'")) > 1
    rig.jump("26h")
    rig.create()
    assert rig.sql("SELECT id FROM reply WHERE id = 'auto:1'") == []


@pytest.mark.parametrize("key", ["", "two\nlines"])
def test_a_bad_key_refuses_the_whole_batch(rig, key):
    with pytest.raises(Invalid, match="key"):
        send(rig, [create("Go")], key)
    assert bodies(rig) == []
