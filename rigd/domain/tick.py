"""Time passing. This runs ahead of every batch, so no rule sees a timer that should have fired."""

import logging
from functools import partial

from rigctl.errors import RigError, Unavailable
from rigd.config import Config
from rigd.domain import replies
from rigd.domain.rules import ON_ABSENCE, ON_DUE
from rigd.model.head import Head
from rigd.model.record import Record
from rigd.store.tx import Tx

log = logging.getLogger(__name__)

CHUNK = 200  # records of a kind per batch, so that callers are served in between
SLACK = 5000  # how late an alarm may be before the daemon counts as having been away
SWEEP_EVERY = 60_000


def alarm_at(head: Head, config: Config) -> int | None:
    """When a daemon must next commit.

    While anything is due, that is at least once a pulse, so a longer silence shows an absence.
    """
    return None if head.due_at is None else min(head.due_at, head.alive_at + config.pulse_ms)


class Ticker:
    def __init__(self) -> None:
        self._starting = True
        self._sweep_at = 0

    def __call__(self, tx: Tx) -> None:
        expected = alarm_at(tx.head, tx.config)
        if expected is not None:
            gap = tx.now - tx.head.alive_at
            late = tx.now > max(expected, tx.head.alive_at) + SLACK
            away = late or (self._starting and tx.alone)
            if tx.cut_off_at and not away and gap > 0:
                # The store was out of reach, though too briefly to make an alarm late.
                away, gap = True, min(gap, max(0, tx.now - tx.cut_off_at))
            if away or gap < -SLACK:
                for forgive in ON_ABSENCE:
                    tx.run(lambda tx, forgive=forgive: forgive(tx, gap))  # type: ignore[misc]
            if away or gap < -SLACK or tx.now >= expected:
                _fire_due(tx)
        self._starting = False
        if not 0 < self._sweep_at - tx.now <= SWEEP_EVERY:
            self._sweep_at = tx.now + (0 if tx.run(replies.sweep) else SWEEP_EVERY)


def _fire_due(tx: Tx) -> None:
    for kind in ON_DUE:
        due = f"SELECT id FROM {kind.table} WHERE due_at <= :now ORDER BY due_at LIMIT {CHUNK}"
        for record in tx.find(kind, f"id IN ({due}) ORDER BY due_at, id", now=tx.now):
            try:
                tx.run(partial(_fire, kind, record.id))
            except Unavailable:
                raise
            except RigError, ArithmeticError, AssertionError, LookupError, TypeError, ValueError:
                # One record that cannot be handled must not stop every write.
                log.exception("could not handle %s when it fell due", record.id)
                tx.run(partial(_postpone, kind, record.id))
    soonest = [
        due_at
        for kind in ON_DUE
        for (due_at,) in tx.rows(f"SELECT min(due_at) FROM {kind.table} WHERE due_at IS NOT NULL")
        if due_at is not None
    ]
    tx.head.due_at = min(soonest, default=None)
    tx.keep_alive()


def _fire(kind: type[Record], id: str, tx: Tx) -> None:
    record = tx.get(kind, id)
    due_at = getattr(record, "due_at", None)
    if due_at is not None and due_at <= tx.now:  # an earlier record's rule may have moved it
        ON_DUE[kind](tx, record)


def _postpone(kind: type[Record], id: str, tx: Tx) -> None:
    if record := tx.get(kind, id):
        tx.touch(record, due_at=tx.now + 60_000)
