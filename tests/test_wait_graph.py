"""Random moves on a few closely linked rows, in shared batches, keep the graph of waits whole."""

import asyncio
import os
import random
from graphlib import TopologicalSorter

import pytest

from rigctl import RigError
from rigd.model.item import Item, Link
from tests.support.tamper import sound

SEEDS = range(200 if os.environ.get("RIG_TORTURE") else 3)
SEATS = ("dev@shop", "dev@shop", "chores@shop")


def any_move(queue, chance, opened, closed):
    """A call by a person, who may force it. What the rules refuse simply does not happen."""
    pick = chance.choice
    id, other, forced = pick(opened), pick(opened), {"force": True}
    links = {name: value for name, value in (("after", [other]), ("parent", id)) if pick((0, 1))}
    into = {"state": "done", "closure_reason": "blocked_on", "closure_target": other}
    moves = [
        *[lambda: queue.create(destination=pick(SEATS), body="Do", **links)] * 4,
        *[lambda: queue.update(id, **into, **forced)] * 2,
        *[lambda: queue.block(id, on=pick((other, "children", "children")), **forced)] * 3,
        *[lambda: queue.requeue(pick(closed[-6:] or opened))] * 2,
        lambda: queue.block(id, on="human", summary="Well?", evidence_ref="plan.md", **forced),
        lambda: queue.resolve(id, decision="Yes"),
        lambda: queue.handoff(id, to=pick(SEATS), **forced),
        lambda: queue.complete(id, **forced),
        lambda: queue.cancel(id),
    ]
    return pick(moves)()


def check(items, links):
    waits = {}
    for item in (item for item in items.values() if item.closed_at is None):
        gates = [items[k.target] for k in links if (k.waiter, k.kind) == (item.id, "after")]
        failed = [gate for gate in gates if gate.closed_at is not None]
        assert (item.gates, item.failed_gates) == (len(gates), len(failed))
        assert not any(gate.succeeded or gate.successor for gate in failed)
        blockers = []
        if item.wait_kind == "row":
            blockers = [items[item.blocked_on]]
        elif item.wait_kind == "children":
            blockers = [i for i in items.values() if i.parent == item.id and i.closed_at is None]
            assert blockers and not any(child.failed_gates for child in blockers)
        assert all(blocker.closed_at is None for blocker in blockers)
        waits[item.id] = [each.id for each in gates + blockers]
    parents = {item.id: [item.parent] for item in items.values() if item.parent}
    successors = {item.id: [item.successor] for item in items.values() if item.successor}
    for graph in (waits, parents, successors):
        TopologicalSorter(graph).prepare()  # raises on a cycle


@pytest.mark.parametrize("seed", SEEDS)
def test_every_wait_is_live_counted_and_free_of_cycles(rig, seed):
    rig.lead.pool.init("chores", items=["Sweep"])
    chance, store = random.Random(seed), rig.service.store

    async def play():
        async with rig.async_client("human@host") as person:
            for _ in range(80):
                items = {item.id: item for item in await store.find(Item, "TRUE ORDER BY no")}
                check(items, await store.find(Link, "TRUE"))
                opened = [id for id, item in items.items() if item.closed_at is None][-5:]
                closed = [id for id, item in items.items() if item.closed_at is not None]
                calls = [any_move(person.queue, chance, opened or closed, closed) for _ in range(3)]
                for outcome in await asyncio.gather(*calls, return_exceptions=True):
                    if isinstance(outcome, Exception):
                        assert isinstance(outcome, RigError) and outcome.code != "internal"

    rig.on_loop(play())
    sound(rig)
