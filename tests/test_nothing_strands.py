"""After any sequence of operations, with every agent then silent, no open row is left to nobody."""

import os
import random

import pytest

from rigctl import RigError
from rigctl.durations import milliseconds
from rigd.model.item import READY, Item
from tests.support.tamper import sound

SEEDS = range(200 if os.environ.get("RIG_TORTURE") else 6)
AGENTS = ("lead@shop", "dev@shop", "qa@shop")
DESTINATIONS = (*AGENTS, *AGENTS, "human", "chores@shop", "chores@shop")
# The ladder's last step, after a watchdog's first reminder.
BOUND = milliseconds("4h10m", "bound")


class Team:
    """Seats that do anything at all. What the rules refuse simply does not happen."""

    def __init__(self, rig, seed):
        self.rig, self.random, self.ids = rig, random.Random(seed), []
        rig.human.seat.add(["dev@shop"], lead="qa@shop")
        rig.lead.pool.init("chores", items=["Sweep"])
        self.job = rig.lead.watchdog.register(target="dev", message="Look", every="10m").job.id
        self.ids.append(rig.create())

    def pick(self, *choices):
        return self.random.choice(choices)

    def sometimes(self, **fields):
        return {name: value for name, value in fields.items() if self.random.random() < 0.15}

    def create(self):
        rig = self.rig
        other = {"after": [self.pick(*self.ids)], "parent": self.pick(*self.ids)}
        fields = self.sometimes(
            not_before=rig.clock.at(self.pick("40m", "30d")),
            expires_at=rig.clock.at("90m"),
            tier=self.pick("critical", "fast", "deep"),
            no_nudge=True,
            runtime_required=True,
            **other,
        )
        queue = rig.client(self.pick(*AGENTS, "human")).queue
        self.ids.append(
            queue.create(destination=self.pick(*DESTINATIONS), body="Do", **fields).item.id
        )

    def step(self):
        rig, pick, id = self.rig, self.pick, self.pick(*self.ids[-12:])
        item = rig.item(id)
        seat = item.holder or item.destination
        owner = rig.client(pick(*AGENTS) if seat == "chores@shop" else seat, item.worker)
        queue, agent, to = owner.queue, rig.client(pick(*AGENTS)), pick(*DESTINATIONS)
        usual = [
            self.create,
            self.create,
            lambda: queue.claim(id, **self.sometimes(lease="20m")),
            lambda: queue.block(id, **self.blocker()),
        ]
        rare = [
            lambda: rig.client(pick(*AGENTS), "w2").queue.claim(from_="chores"),
            lambda: queue.unclaim(id),
            lambda: queue.heartbeat(id),
            lambda: queue.unblock(id),
            lambda: queue.complete(id),
            lambda: queue.fail(id, retry=pick(True, False)),
            lambda: self.ids.append(queue.handoff(id, to=to).created.id),
            lambda: queue.update(
                id, state="done", closure_reason="blocked_on", closure_target=pick(*self.ids)
            ),
            lambda: agent.queue.update(id, note="Any news?"),
            lambda: agent.notice.ack(all=True),
            lambda: agent.route.hook(pick("tool", "stop")),
            lambda: rig.read_notices(pick(*AGENTS)),
            lambda: rig.human.queue.resolve(id, decision="Yes"),
            lambda: rig.human.queue.fallback(id, destination=to),
            lambda: rig.human.queue.cancel(id),
            lambda: self.ids.append(rig.human.queue.requeue(id).item.id),
            lambda: pick(rig.lead.pool.pause, rig.lead.pool.resume)("chores"),
            lambda: rig.advance(pick("1m", "16m", "70m", "5h")),
            lambda: rig.jump(pick("10m", "8h"), back=pick(True, False, False)),
            lambda: self.random.random() < 0.2 and rig.lead.watchdog.stop(self.job),
            lambda: self.random.random() < 0.2 and self.retire_and_return(),
        ]
        pick(*pick(usual, rare))()

    def blocker(self):
        return self.pick(
            {"on": self.pick(*self.ids)},
            {"on": "children"},
            {"on": "human", "summary": "Ship it?", "evidence_ref": "PR 7"},
            {"on": "external:CI", "wake_after": self.pick("30m", "30d")},
            {"on": "external:CI", "wake_watchdog": self.job},
        )

    def retire_and_return(self):
        self.rig.human.seat.retire("qa@shop", to="dev@shop")
        self.rig.human.seat.add(["qa@shop"])


def stranded(rig, silent_since):
    """The open rows that have no person, no one-shot timer, no such blocker and no time left."""
    now = rig.clock.ms
    rows = rig.sql(f"SELECT {Item.columns()} FROM item WHERE closed_at IS NULL")
    items = {row[0]: Item(*row) for row in rows}
    told = {
        s for (s,) in rig.sql("SELECT subject FROM notice WHERE seat = 'human@host' AND action = 1")
    }
    links = rig.sql("SELECT waiter, target FROM link WHERE kind = 'after'")
    # A timer, an expiry or a pool's lease may still move a row, which starts its climb again.
    moved = dict(
        rig.sql(
            "SELECT subject, max(at) FROM event WHERE seq > :seq "
            "AND (from_state <> state OR kind LIKE 'dependency-%') GROUP BY subject",
            seq=silent_since[1],
        )
    )

    def since(item):
        due = item.not_before if item.not_before and item.not_before <= now else 0
        return max(silent_since[0], moved.get(item.id, 0), due)

    def is_safe(item):
        if item.id in told or (item.wake_at or 0) > now:
            return True
        if item.state == "pending" and not item.gates and (item.not_before or 0) > now:
            return True
        if item.lane == READY and item.destination == "chores@shop":
            pool = [each for each in items.values() if each.destination == item.destination]
            return item.destination in told or now - max(map(since, pool)) < BOUND
        blockers = [target for waiter, target in links if waiter == item.id]
        if item.wait_kind == "row":
            blockers = [item.blocked_on]
        elif item.wait_kind == "children":
            blockers = [each.id for each in items.values() if each.parent == item.id]
        elif item.state != "pending":
            blockers = []
        if blockers and all(id in items and is_safe(items[id]) for id in blockers):
            return True
        return now - since(item) < BOUND

    return [item for item in items.values() if not is_safe(item)]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_open_row_reaches_a_person_or_has_a_timer_within_the_ladders_bound(rig, seed):
    rig.restart('pulse = "1d"')
    team = Team(rig, seed)
    for _ in range(120):
        try:
            team.step()
        except RigError as refusal:
            assert refusal.status < 500, refusal
    silent_since = rig.clock.ms, rig.sql("SELECT seq FROM head")[0][0]
    for span in ("4h10m", "2h", "6h"):
        rig.advance(span)
        assert not (lost := stranded(rig, silent_since)), f"{lost[0]}: {rig.history(lost[0].id)}"

    # Once all have been told, time alone wakes nobody again.
    rig.lead.watchdog.stop(team.job)
    rig.advance("1d5h")  # the deepest tier's deadline, and a climb
    [before] = rig.sql("SELECT notice_no, seq FROM head")
    rig.advance("2d")
    assert rig.sql("SELECT subject, kind FROM event WHERE seq > :seq", seq=before[1]) == []
    assert rig.sql("SELECT notice_no, seq FROM head") == [before]
    assert rig.view("stuck"), "the sequence left nothing to test"
    sound(rig)
