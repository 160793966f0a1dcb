"""Random writes and a moving clock: SQLite, PostgreSQL and a small model must agree.

One engine takes each run of calls one commit at a time, and the other takes it as one batch.
"""

import asyncio
import os
import random
import re
import tempfile
from collections import Counter
from contextlib import ExitStack, closing

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from msgspec import json

from rigctl import RigError
from rigctl.api import operations
from rigd.model.caller import Credentials
from rigd.model.item import Item
from rigd.server.dispatch import Dispatcher
from rigd.wakes.alarm import Alarm
from tests.support import model
from tests.support.postgres import settings_for
from tests.support.rig import ClockedRig
from tests.support.tamper import sound
from tests.support.views import allow_custom_views
from tests.support.writes import AGENTS, CONFIG, POOL, TEMP, Writes

TORTURE = bool(os.environ.get("RIG_TORTURE"))
# It sets up a PostgreSQL login, and has no meaning on SQLite.
WRITES = [name for name, op in operations().items() if op.writes and name != "view.setup-login"]
# These take several steps, so they would not keep their place in a batch.
STEPPED = ["artifact.put", "artifact.put", "audit.redact", "audit.rebuild", "view.register"]
SINGLE = [name for name in WRITES if name not in STEPPED]
OFTEN = ["queue.create"] * 16 + ["queue.claim"] * 12 + ["queue.block"] * 8 + ["queue.update"] * 3
OFTEN += [f"queue.{verb}" for verb in ("complete", "fail", "handoff", "resolve", "requeue")] * 2
# Secrets and the chain's digests are random, and a redaction says what its engine cannot reach.
OWN = re.compile(rb'rig_[0-9a-f_]{73}|[0-9a-f]{64}|"unreached":.*')
# Small numbers, as Hypothesis mixes larger ones with constants from whatever has been imported.
SEEDS = st.tuples(*[st.integers(0, 99)] * 4)
COMPARED = {
    "item": Item.columns(),
    "link": "*",
    "notice": "id, no, kind, action, delivered_at, text",
    "event": "seq, at, noun, subject, kind, from_state, state, actor, worker, detail, note",
}


def plain(outcome):
    return outcome.as_json() if isinstance(outcome, RigError) else OWN.sub(b"", outcome)


def send(rig, calls):
    async def together():
        run = rig.service.part(Dispatcher).run
        return await asyncio.gather(
            *(
                run([(name, json.encode(f), None)], Credentials(*caller))
                for name, caller, f in calls
            )
        )

    return [outcome for [outcome] in rig.on_loop(together())]


class Twins(RuleBasedStateMachine):
    def __init__(self, postgres, succeeded):
        super().__init__()
        self.succeeded = succeeded
        self.chance = random.Random(0)
        self.stack = stack = ExitStack()
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(postgres.database())
        self.rigs = [
            stack.enter_context(closing(ClockedRig(f"{folder}/{n}", engine)))
            for n, engine in enumerate(("", settings_for(url)))
        ]
        for rig in self.rigs:
            rig.clock.ms = 1_900_000_000_000
            rig.configure(CONFIG)
            rig.start()
            rig.write(lambda tx: (setattr(tx.head, "salt", 1 << 31), tx.keep_alive()))  # same ids
            rig.human.seat.add([*AGENTS, TEMP])
            rig.human.pool.init(POOL, lease="10m")
            judged = rig.claimed(require=["report,verdict=qa"])
            rig.dev.artifact.put(judged, name="report", content=b"Ready", wait=0)
            for attempts in (1, 3):
                rig.dev.queue.claim(rig.create(max_attempts=attempts), lease="1s")
            rig.advance("2s")
            rig.qa.project.lease_acquire()
            rig.qa.stream.emit(body="Seen")
        allow_custom_views(self.rigs[1], postgres)
        for rig in self.rigs:
            rig.qa.view.register(name="mine", definition="SELECT 1 AS id")

    def rows(self, rig):
        return [Item(*row) for row in rig.sql(f"SELECT {Item.columns()} FROM item ORDER BY no")]

    @rule(seed=SEEDS, count=st.integers(1, 12), batched=st.sampled_from((0, 1)))
    def write(self, seed, count, batched):
        self.chance.seed(repr((seed, self.chance.random())))  # as Hypothesis repeats its choices
        chance, stepwise = self.chance, self.rigs[1 - batched]
        calls, outcomes = [], []

        def ids(table):
            return [id for (id,) in stepwise.sql(f"SELECT id FROM {table} ORDER BY id")]

        alone = count == 1
        for _ in range(count):
            name = chance.choice(STEPPED if alone else SINGLE + OFTEN)
            rows = self.rows(stepwise)
            caller, fields, row = Writes(chance, rows, ids, stepwise.clock.at()).make(name)
            calls.append((name, caller, fields))
            outcomes += send(stepwise, calls[-1:])
            self.check(calls[-1], outcomes[-1], row, rows, self.rows(stepwise))
            if stepwise.sql("SELECT 1 FROM head WHERE due_at <= :now", now=stepwise.clock.ms):
                break  # what falls due at once is handled between batches
        for one, other in zip(outcomes, send(self.rigs[batched], calls), strict=True):
            assert plain(one) == plain(other), f"{calls}\n{one}\n{other}"
        for rig in self.rigs:
            rig.catch_up()

    def check(self, call, outcome, row, before, after):
        name, caller, fields = call
        refused = isinstance(outcome, RigError)
        self.succeeded[name] += not refused
        assert not refused or outcome.status < 500, (call, outcome)
        if row and name.startswith("queue.") and getattr(outcome, "code", "") != "unknown_seat":
            found = model.REFUSED if refused else after[row.no - 1].state
            verb = name.removeprefix("queue.")
            assert model.expected(verb, caller, fields, row) in (None, found), (call, outcome, row)
        for old, new in zip(before, after, strict=False):
            assert old.closed_at is None or new.state == old.state
            if old.wait_kind == "person" and new.wait_kind != "person" and caller[0] != model.HUMAN:
                assert new.closed_at and not new.succeeded, "a person's gate was opened"
                assert not new.successor or after[-1].wait_kind == "person"

    @rule(span=st.sampled_from(("2s", "90s", "16m", "70m")), asleep=st.booleans())
    def pass_time(self, span, asleep):
        for rig in self.rigs:
            (rig.jump if asleep else rig.advance)(span)

    @rule()
    def restart(self):
        for rig in self.rigs:
            rig.restart()

    @invariant()
    def the_engines_agree(self):
        for table, columns in COMPARED.items():
            sqlite, postgres = (
                sorted(rig.sql(f"SELECT {columns} FROM {table}"), key=repr) for rig in self.rigs
            )
            assert sqlite == postgres, table

    def teardown(self):
        with self.stack:
            for rig in self.rigs:
                sound(rig)  # history reproduces the live state
                before = rig.human.queue.list(limit=10_000)
                rig.human.audit.rebuild()
                assert rig.human.queue.list(limit=10_000) == before


def test_both_engines_and_the_model_agree_on_any_run_of_writes(postgres, monkeypatch):
    monkeypatch.setattr(Alarm, "follow", lambda *_: None)  # it would ring between two steps
    succeeded = Counter()
    run_state_machine_as_test(
        lambda: Twins(postgres, succeeded),
        settings=settings(
            max_examples=60 if TORTURE else 6,
            stateful_step_count=60,
            derandomize=True,
            phases=[Phase.generate],  # shrinking would start a daemon for every try
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert succeeded.total() > 100
    assert not TORTURE or [name for name in WRITES if not succeeded[name]] == []
