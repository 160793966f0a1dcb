"""Shorthand for tests of pools."""

import pytest

from rigctl.transport import Transport

POOL = "todo@shop"
one_engine = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)


def fill(rig, items=("a", "b", "c"), **terms):
    """A pool that lead@shop made."""
    return rig.lead.pool.init(POOL, items=list(items), **terms)


def take(rig, worker="w1", **fields):
    """The reply to a claim by one of dev@shop's workers."""
    return rig.client("dev@shop", worker).queue.claim(from_=POOL, **fields)


def status(rig):
    return rig.human.pool.status(POOL).pool


def rows(rig, destination=POOL):
    """Every row in full, oldest first."""
    listed = rig.human.queue.list(destination=destination, all=True, limit=10_000).items
    return [rig.item(row.id) for row in reversed(listed)]


def lose_a_reply(monkeypatch, operation):
    """Drop this operation's next reply, after the daemon has committed. Returns the lost ones."""
    exchange, lost = Transport._exchange, []

    def lossy(transport, name, *arguments):
        reply = exchange(transport, name, *arguments)
        if name == operation and not lost:
            lost.append(reply)
            raise ConnectionResetError
        return reply

    monkeypatch.setattr(Transport, "_exchange", lossy)
    return lost
