"""The board's pages, over a short history and a long one."""

from contextlib import ExitStack
from functools import partial

from tests.bench.history import fill
from tests.bench.measure import daemon, medians, report, seconds
from tests.support.board import ask, visitor

SIZES = (1000, 1_000_000)


def todays_work(rig):
    """The same open work on top of each history. Returns each page's path."""
    closed = rig.human.queue.list(all=True, limit=1).items[0].id
    for _ in range(5):
        asking = ask(rig)
        rig.create("qa@shop", after=[asking])
        rig.dev.queue.fail(rig.claimed())
        rig.claimed()
    rig.lead.pool.init("chores", items=list(range(200)))
    for number in range(60):
        rig.dev.stream.emit(body=f"Observation {number}")
    views = [f"views/{view.name}" for view in rig.human.view.list().items]
    paths = ["work", "work?search=thing", "work?state=closed", "pools", "stream", "flow", "views"]
    named = {"needs you": "", "an open row": f"rows/{asking}", "a closed row": f"rows/{closed}"}
    return named | {path: path for path in paths + views}


def bench_pages():
    """each page at 1,000,000 rows of history, against its time at 1,000"""
    with ExitStack() as stack:
        people, paths = {}, {}
        for size in SIZES:
            rig = stack.enter_context(daemon())
            fill(rig, size)
            paths[size], people[size] = todays_work(rig), visitor(rig.human)
        for name in paths[SIZES[0]]:
            loads = {size: partial(people[size].page, paths[size][name]) for size in SIZES}
            short, long = medians({n: partial(seconds, loads[n]) for n in SIZES}, 21).values()
            note = f"{short * 1000:.1f} ms, then {long * 1000:.1f} ms"
            report(name, long / short, at_most=2, note=note)
