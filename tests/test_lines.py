"""The lines that the writer keeps in memory agree with the store."""

import random
from contextlib import suppress

import pytest

from rigctl.errors import Conflict, Denied, Invalid
from rigd.domain import lines
from rigd.model.item import HELD_BACK, READY
from rigd.store.tx import Tx

SEATS = ("dev@shop", "qa@shop")
PRIORITIES = ("routine", "routine", "urgent", "critical")


def check_a_claim(rig, seat, count):
    ready = "SELECT id FROM item WHERE destination = :seat AND lane = :lane ORDER BY rank, no"
    expected = [id for (id,) in rig.sql(ready, seat=seat, lane=READY)][:count]
    later = "waiting" if rig.sql(ready, seat=seat, lane=HELD_BACK) else "empty"
    claimed = rig.client(seat).queue.claim(next=True, count=count)
    assert [item.id for item in claimed.items or filter(None, [claimed.item])] == expected
    assert claimed.reason == (None if expected else later)


@pytest.mark.parametrize("seed", range(3))
def test_the_next_row_is_always_the_stores_first(rig, monkeypatch, seed):
    monkeypatch.setattr(lines, "KEPT", 4)
    dice = random.Random(seed)
    ids = [rig.create()]

    def create():
        extras = [{}, {}, {}, {"after": [id]}, {"not_before": rig.clock.at("2s")}]
        body = "Too long to be kept in memory. " * dice.choice([1, 1, 1, 300])
        ids.append(rig.create(seat, body, priority=dice.choice(PRIORITIES), **dice.choice(extras)))

    moves = [
        *[create] * 4,
        *[lambda: check_a_claim(rig, seat, dice.choice([1, 1, 3]))] * 3,
        lambda: rig.client(seat).queue.claim(id),
        lambda: rig.human.queue.unclaim(id, force=True),
        lambda: rig.human.queue.complete(id, force=True),
        lambda: rig.human.queue.cancel(id),
        lambda: rig.human.queue.fallback(id, destination=seat),
        lambda: rig.advance("1s"),
    ]
    for _ in range(300):
        seat, id = dice.choice(SEATS), dice.choice(ids[-8:])
        with suppress(Conflict, Denied, Invalid):  # many a move does not suit its row
            dice.choice(moves)()
    assert len(ids) > 50


def test_claims_from_a_short_line_need_no_query(rig, monkeypatch):
    assert rig.dev.queue.claim(next=True).reason == "empty"
    with monkeypatch.context() as patch:
        patch.setattr(Tx, "rows", None)
        ids = [rig.create(body="First"), rig.create(body="Second", priority="urgent")]
        assert [rig.dev.queue.claim(next=True).item.id for _ in ids] == ids[::-1]
        assert rig.dev.queue.claim(next=True).reason == "empty"
