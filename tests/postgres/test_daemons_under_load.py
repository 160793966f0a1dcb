"""Two daemons and 16 clients race for the same rows, while things break around them."""

import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle

import pytest

from rigctl import Client
from rigctl.errors import Unavailable
from tests.support.postgres import Postgres, settings_for
from tests.support.rig import SEATS, Rig, until

CLIENTS = 16
ROWS = 2000
ROUNDS = 10 if os.environ.get("RIG_TORTURE") else 1


class Race:
    """Each client creates a row, claims whichever is next and completes it, over and over."""

    def __init__(self, rigs):
        self.rigs = rigs
        self.created, self.claimed, self.completed = [], [], []
        self.may_end = threading.Event()
        self.given_up = False

    def client(self, number):
        worker = f"w{number}"
        clients = [
            Client("dev@shop", worker=worker, home=r.home.path, autostart=False) for r in self.rigs
        ]
        for client in clients:
            client.endpoint.retry_for = 0
        turns = cycle(clients[::-1] if number % 2 else clients)
        current = next(turns)

        def call(verb, *arguments, **fields):
            """Repeat a call under its key, on each daemon in turn, until it is answered."""
            nonlocal current
            while not self.given_up:
                try:
                    return getattr(current.queue, verb)(*arguments, **fields).item
                except Unavailable:
                    current = next(turns)
                    time.sleep(0.05)
            raise AssertionError("the test has failed")

        n = 0
        while n < ROWS // CLIENTS or not self.may_end.is_set():
            n += 1
            name, current = f"{worker}.{n}", clients[number % 2]
            self.created.append(call("create", destination="dev@shop", body=name, key=name).id)
            id = call("claim", next=True, key=f"claim {name}").id
            self.claimed.append((id, worker))
            self.completed.append(call("complete", id, key=f"complete {name}").id)
        for client in clients:
            client.close()

    def goes_on(self):
        target = len(self.completed) + 100
        until(lambda: len(self.completed) >= target, 60)

    def run(self, meanwhile):
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.client, number) for number in range(CLIENTS)]
            try:
                meanwhile(self)
                self.may_end.set()
                for client in clients:
                    client.result(200)
            finally:
                self.given_up = True

    def check(self, server, url):
        """What was acknowledged is exactly what is stored, and each step happened once."""
        once = Counter(id for (id,) in server.sql("SELECT id FROM item WHERE state = 'done'", url))
        assert len(once) >= ROWS
        assert Counter(self.created) == Counter(self.completed) == once
        assert server.sql("SELECT count(*) FROM item", url) == [(len(once),)]
        claims = server.sql("SELECT subject, worker FROM event WHERE kind = 'claimed'", url)
        assert sorted(claims) == sorted(self.claimed) and len(claims) == len(once)
        assert server.sql("SELECT count(*) = max(seq) FROM event", url) == [(True,)]
        assert self.rigs[0].human.audit.verify().ok


@pytest.fixture
def cluster(tmp_path, postgres):
    """A server of its own, a database on it, and two daemons."""
    with closing(Postgres()) as server, server.database() as url:
        one, two = (
            Rig(tmp_path / name, settings_for(f"{url}?application_name={name}"))
            for name in ("one", "two")
        )
        with closing(one), closing(two):
            for rig in (one, two):
                rig.human.seat.add(list(SEATS))
            yield server, url, [one, two]


def test_each_row_is_claimed_once(cluster):
    server, url, rigs = cluster
    race = Race(rigs)
    race.run(lambda race: race.may_end.set())
    race.check(server, url)


def freeze_with_the_lock(server, pid):
    """Stop the daemon `two` again and again, until it is caught holding the write lock."""
    holding = (
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'two' "
        "AND state = 'idle in transaction' AND backend_xid IS NOT NULL"
    )
    os.kill(pid, signal.SIGSTOP)
    time.sleep(0.05)
    if server.sql(holding):
        return True
    os.kill(pid, signal.SIGCONT)
    return False


def test_nothing_acknowledged_is_lost_or_doubled_when_things_break(cluster):
    server, url, (one, two) = cluster

    def break_things(race):
        for _ in range(ROUNDS):
            race.goes_on()
            one.kill()
            race.goes_on()
            one.cli("daemon", "start")

            pids = one.pid, two.pid
            try:
                until(lambda: freeze_with_the_lock(server, two.pid))
                race.goes_on()  # through the other daemon, while this one stays frozen
            finally:
                os.kill(two.pid, signal.SIGCONT)

            for crash in (False, True):
                race.goes_on()
                server.stop(crash=crash)
                server.start()
            race.goes_on()
            for rig in (one, two):
                assert rig.human.seat.add(["qa@shop"]).items
            assert (one.pid, two.pid) == pids

    race = Race([one, two])
    race.run(break_things)
    race.check(server, url)
    for rig in (one, two):
        with open(rig.home.log) as log:
            assert "Traceback" not in (text := log.read()), text
