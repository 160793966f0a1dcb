"""Acknowledged means stored: the daemon is killed again and again under a mixed load."""

import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.rig import until

KILLS = 200 if os.environ.get("RIG_TORTURE") else 5
CLIENTS = 8


class Team:
    """Clients with default settings. Each notes what the daemon acknowledged to it."""

    def __init__(self, rig):
        self.rig = rig
        self.done = threading.Event()
        self.moves, self.observations, self.drops = [], [], []

    def work(self, number):
        chance = random.Random(number)
        dev, qa = (self.rig.client(seat, f"w{number}") for seat in ("dev@shop", "qa@shop"))

        def noted(kind, item):
            self.moves.append((item.id, kind))
            return item.id

        while not self.done.is_set():
            body = "x" * chance.choice((10, 1000, 100_000))
            noted("created", qa.queue.create(destination="dev", body=body).item)
            id, holder = noted("claimed", dev.queue.claim(next=True).item), dev
            if chance.random() < 0.3:
                question = {"on": "human", "summary": "Go on?", "evidence_ref": "log"}
                noted("blocked", dev.queue.block(id, **question).item)
                noted("resolved", self.rig.human.queue.resolve(id, decision="Yes").item)
            if chance.random() < 0.5:
                reply = dev.queue.handoff(id, to="qa")
                noted("handed-off", reply.closed)
                id, holder = noted("created", reply.created), qa
            if chance.random() < 0.2:
                noted("failed", holder.queue.fail(id, error="No").item)
            else:
                noted("completed", holder.queue.complete(id).item)
            self.observations.append(dev.stream.emit(body="Seen").item.id)
            self.drops.append(dev.queue.inbox_drop("lead", body="For you").entry.id)


def everything(listing, *arguments, **fields):
    page = listing(*arguments, limit=10_000, **fields)
    yield from page.items
    while page.truncated:
        page = listing(*arguments, limit=10_000, cursor=page.next_cursor, **fields)
        yield from page.items


def test_every_acknowledged_call_is_stored_once_however_often_the_daemon_is_killed(live):
    team, chance = Team(live), random.Random(1)
    with ThreadPoolExecutor(CLIENTS) as threads:
        clients = [threads.submit(team.work, number) for number in range(CLIENTS)]
        try:
            for _ in range(KILLS):
                enough = len(team.moves) + chance.randrange(10, 150)
                until(lambda n=enough: len(team.moves) > n or any(c.done() for c in clients), 60)
                live.kill()
        finally:
            team.done.set()
        for client in clients:
            client.result()

    human = live.human
    rows = list(everything(human.queue.list, all=True))
    stored = [(row.id, kind) for row in rows for kind in live.history(row.id)]
    assert Counter(stored) == Counter(team.moves)
    assert all(row.successor for row in rows if row.state == "handed-off")
    assert sorted(entry.id for entry in everything(human.stream.list)) == sorted(team.observations)
    drops = everything(live.lead.queue.inbox_pending)
    assert sorted(entry.id for entry in drops) == sorted(team.drops)
    assert human.audit.verify().ok
