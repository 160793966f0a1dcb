"""A day's reads and writes, to be tried on top of a history."""

from functools import partial
from itertools import count

from rigctl.api import operations
from rigctl.api.base import fields_of
from tests.support.board import ask

DEV, HUMAN = "dev@shop", "human@host"


def cases(rig):
    """Put today's work on a history. By title: the caller, the operation, and its fields' maker."""
    rig.human.seat.add(["old@attic"])
    rig.client("old@attic").queue.complete(rig.create("old@attic"))
    closed = rig.human.queue.list(all=True, rig="shop", limit=1).items[0].id
    for _ in range(10):
        rig.create("qa@shop", after=[open_row := ask(rig)])
        rig.dev.queue.fail(rig.claimed())
        observation = rig.dev.stream.emit(body="The cart is slow").item.id
    rig.lead.pool.init("chores", items=list(range(200)))
    rig.dev.project.lease_acquire(ttl="1h")
    numbers = count()

    def held(**fields):
        return lambda: {"id": rig.claimed(), **fields}

    def emitted():
        return rig.dev.stream.emit(body="Seen").item.id

    def dropped():
        return rig.qa.queue.inbox_drop("dev", body="For you").entry.id

    found = {
        name: (DEV, name, dict)
        for name, op in operations().items()
        if not (op.writes or any(field.required for field in fields_of(op.request)))
        and name.partition(".")[2] in ("list", "overdue", "undelivered", "whoami", "brief", "head")
    }
    found["token.list"] = HUMAN, "token.list", dict
    found["route.list"] = HUMAN, "route.list", dict
    for view in rig.human.view.list().items:
        for seat in (DEV, "old@attic", HUMAN):
            found[f"view {view.name}, as {seat}"] = seat, "view.show", partial(dict, name=view.name)
    for seat in (DEV, "old@attic", HUMAN):
        found[f"queue.list -a, as {seat}"] = seat, "queue.list", partial(dict, all=True)
    for name in ("queue.show", "queue.transitions", "queue.tree", "notice.trail", "artifact.list"):
        for id, which in ((open_row, "open"), (closed, "closed")):
            found[f"{name}, {which}"] = DEV, name, partial(dict, id=id)
    makers = {
        "stream.show": partial(dict, id=observation),
        "pool.status": partial(dict, name="chores"),
        "queue.inbox-pending": dict,
        "queue.outbox-list": dict,
        "queue.create": partial(dict, destination="qa", body="A long brief. " * 2000),
        "queue.claim": lambda: {"id": rig.create()},
        "queue.update": held(note="Halfway"),
        "queue.handoff": held(to="qa"),
        "queue.block": held(wake_after="1h"),
        "queue.fallback": held(destination="qa"),
        **{f"queue.{v}": held() for v in ("complete", "fail", "unclaim", "heartbeat", "cancel")},
        "queue.requeue": lambda: {"id": rig.dev.queue.fail(rig.claimed()).item.id},
        "queue.inbox-drop": partial(dict, destination="qa", body="For you"),
        "queue.inbox-absorb": lambda: {"id": dropped()},
        "stream.emit": partial(dict, body="Seen"),
        "project.classify": lambda: {"id": emitted(), "destination": "qa"},
        "pool.add": lambda: {"name": "chores", "items": [f"Chore {next(numbers)}"]},
        "pool.budget-add": partial(dict, name="chores", usd="0.01"),
        "notice.ack": partial(dict, all=True),
    }
    found |= {name: (DEV, name, make) for name, make in makers.items()}
    found["queue.resolve"] = HUMAN, "queue.resolve", lambda: {"id": ask(rig), "decision": "Yes"}
    return found
