"""What the benchmarks share: a throwaway daemon, timing, and reporting against a target."""

import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from statistics import median

from tests.support.rig import SEATS, Rig

ROUNDS = 5


@contextmanager
def daemon(settings=""):
    """A daemon in a process of its own, with the default durability."""
    with (
        tempfile.TemporaryDirectory(prefix="rigd-bench-") as folder,
        closing(Rig(folder, settings)) as rig,
    ):
        rig.human.seat.add(list(SEATS))
        yield rig


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(measures, rounds=ROUNDS):
    """The median of each measure. They take turns, so that noise falls on all of them alike."""
    results = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            results[name].append(measure())
    return {name: median(values) for name, values in results.items()}


def process_ms(command, env=None, input=b""):
    """The wall time of a whole process."""
    return 1000 * seconds(
        lambda: subprocess.run(command, env=env, input=input, check=True, capture_output=True)
    )


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def report(what, value, unit="x", *, at_least=None, at_most=None, note=""):
    verdict = ""
    if at_least is not None:
        verdict = f"{'met' if value >= at_least else 'MISSED'}: at least {at_least}"
    if at_most is not None:
        verdict = f"{'met' if value <= at_most else 'MISSED'}: at most {at_most}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
    print(f"  {what:<52} {figure:>8} {unit:<4} {verdict:<22} {note}".rstrip(), flush=True)
