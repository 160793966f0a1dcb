"""A long history, made quickly: a sample of real work, copied again and again over a year.

The copies are written past the rules, so their digests do not verify.
"""

import asyncio
import random
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec import structs

from rigd.model import events, ids
from rigd.model.item import Item
from tests.support.rig import ClockedRig

SAMPLE = 1000
YEAR = 365 * 86_400_000
SEATS = [
    f"{pod}-{n}@{rig}" for rig in ("shop", "depot") for pod in ("dev", "qa") for n in range(50)
]
WORDS = ["search", "page", "cart", "index", "retry", "login", "cache", "export", "layout", "query"]
TIMES = ("created_at", "updated_at", "claimed_at", "closed_at")


def fill(rig, rows):
    """Give a rig with no rows this many closed ones, in the rigs shop and depot.

    Its daemon is stopped meanwhile; one in a process of its own starts again on first use.
    """
    rig.stop()
    settings = Path(rig.home.config).read_text()
    with closing(ClockedRig(rig.home.path, settings)) as builder:
        builder.clock.ms -= YEAR
        builder.start()
        builder.human.seat.add(SEATS)
        asyncio.run(_work(builder))
        sample = builder.write(_read_sample)
        copies = rows // SAMPLE
        for copy in range(1, copies):
            job = partial(_copy, *sample, copy * YEAR // copies)
            builder.on_loop(builder.service.store.writer.write(job, heavy=True))
        if builder.service.store.engine.dialect == "postgres":  # as autovacuum would have by now
            builder.write(lambda tx: (tx.execute("ANALYZE"), tx.keep_alive()))
    if isinstance(rig, ClockedRig):
        rig.start()


async def _work(rig):
    """Chains of handoffs with notes, some long bodies, and every kind of ending."""
    chance = random.Random(7)
    clients = {seat: rig.async_client(seat) for seat in SEATS}

    async def chain(length):
        rig_name = chance.choice(("shop", "shop", "shop", "depot"))
        seats = [seat for seat in SEATS if seat.endswith(rig_name)]
        source, seat = chance.sample(seats, 2)
        body = " ".join(chance.choices(WORDS, k=3000 if chance.random() < 0.01 else 20))
        tags = [f"mission:{chance.choice(WORDS)}"]
        made = await clients[source].queue.create(destination=seat, body=body, tags=tags)
        id = made.item.id
        for left in reversed(range(length)):
            await clients[seat].queue.claim(id)
            if chance.random() < 0.3:
                await clients[seat].queue.update(id, note="Halfway there")
            if left:
                to = chance.choice(seats)
                id, seat = (await clients[seat].queue.handoff(id, to=to)).created.id, to
        if chance.random() < 0.1:
            await clients[seat].queue.fail(id, error="The tests do not pass")
            await rig_human.notice.ack([id])
        else:
            await clients[seat].queue.complete(id, result={"ok": True})

    async with rig.async_client("human@host") as rig_human:
        await asyncio.gather(*map(chain, [50] + [3] * 150 + [1] * 500))
    for client in clients.values():
        await client.notice.ack(all=True)
        await client.close()


def _read_sample(tx):
    items = [Item(*row) for row in tx.rows(f"SELECT {Item.columns()} FROM item ORDER BY no")]
    assert len(items) == SAMPLE
    log = tx.rows(f"SELECT {', '.join(events.COLUMNS)} FROM event WHERE noun = 'item' ORDER BY seq")
    return items, log


def _copy(items, log, later, tx):
    head = tx.head
    renamed = {
        item.id: ids.stamped("qitem", head.item_no + item.no, head.salt, item.created_at + later)
        for item in items
    }
    for item in items:
        fields = {name: getattr(item, name) + later for name in TIMES}
        for name in ("id", "predecessor", "successor", "closure_target"):
            fields[name] = renamed.get(getattr(item, name))
        copy = structs.replace(item, no=head.item_no + item.no, **fields)
        tx.append("item", Item.__struct_fields__, structs.astuple(copy))
    head.item_no += SAMPLE
    for _, version, at, noun, subject, *rest in log:
        head.seq += 1
        tx.append(
            "event", events.COLUMNS, (head.seq, version, at + later, noun, renamed[subject], *rest)
        )
