"""No everyday call does more work as history grows. Work is SQLite's steps, not time."""

from contextlib import closing
from itertools import count

from rigctl.api import operations
from tests.bench.cases import cases
from tests.bench.history import fill
from tests.support.rig import SEATS, ClockedRig


def steps_by_call(home, rows):
    with closing(ClockedRig(home)) as rig:
        rig.start()
        rig.human.seat.add(list(SEATS))
        fill(rig, rows)
        engine, steps, found = rig.service.store.engine, count(), {}

        def step():
            next(steps)

        calls = cases(rig)
        engine._session.db.set_progress_handler(step, 1)
        for reader in engine._readers:
            rig.on_loop(reader.set_progress_handler(step, 1))
        for title, (seat, name, make) in calls.items():
            op = operations()[name]
            request, before = op.request(**make()), next(steps)
            rig.client(seat).call(op, request)
            found[title] = next(steps) - before
        return found


def test_no_everyday_call_reads_through_history(tmp_path):
    short, long = (steps_by_call(tmp_path / str(rows), rows) for rows in (2000, 10_000))
    assert len(long) > 50 and max(long.values()) > 1000
    assert {title for title in long if long[title] > 1.5 * short[title] + 500} == set()
