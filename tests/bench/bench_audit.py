"""Audits and artifacts at size: their time, their memory, and what they cost other callers."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random

from rigctl import artifacts
from rigctl.api import limits
from rigctl.api.queue import Claim, Complete, Create
from rigd.domain import claims
from rigd.domain import closing as endings
from rigd.domain.opening import create_row
from rigd.model.caller import Caller
from tests.bench.measure import daemon, percentile, report, seconds
from tests.support.rig import ClockedRig

DEV = Caller("dev@shop", "agent", "shop")


def _life_cycles(tx):
    tx.caller = DEV
    for n in range(300):
        body = f"Task {tx.head.item_no}: check the search page"
        id = create_row(tx, Create(destination=DEV.seat, body=body, no_nudge=True)).id
        claims.claim(tx, Claim(id))
        endings.complete(tx, Complete(id, result={"n": n}))
    return tx.head.seq


def grow(rig, events):
    """Lengthen a real history by the rules themselves, without HTTP."""
    rig.stop()
    with closing(ClockedRig(rig.home.path, rig.settings)) as builder:
        builder.start()
        while builder.write(_life_cycles) < events:
            pass


def resident_mib(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def meanwhile(rig, work):
    """Work while another caller writes. Returns the daemon's growth, and those writes' ms."""
    id = rig.create()
    before = peak = resident_mib(rig.pid)
    waits = []
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        while not working.done():
            waits.append(1000 * seconds(lambda: rig.qa.queue.update(id, note="Still here")))
            peak = max(peak, resident_mib(rig.pid))
            time.sleep(0.02)
        working.result()
    return peak - before, waits


def report_cost(what, grew, waits):
    report(f"{what}: the daemon grows by", grew, "MiB", at_most=32)
    report(f"{what}: another's write, p99", percentile(waits, 0.99), "ms")


def bench_verify():
    """audit verify, at 100,000 and 1,000,000 events"""
    took = {}
    with daemon() as rig:

        def verify():
            assert rig.human.audit.verify().ok

        for events in (100_000, 1_000_000):
            grow(rig, events)
            report_cost(f"{events:,} events", *meanwhile(rig, verify))
            took[events] = min(seconds(verify) for _ in range(2))
            report(f"{events:,} events", took[events], "s")
        report("ten times the events take", took[1_000_000] / took[100_000], at_most=12)
        id = rig.create(body="A secret")
        report("redacting one row of that store", seconds(lambda: rig.human.audit.redact(id)), "s")


def bench_largest_artifact():
    """putting and getting 256 MiB"""
    with daemon() as rig, tempfile.TemporaryDirectory(prefix="rigd-bench-") as folder:
        id, path, chance = rig.claimed(), Path(folder, "large"), Random(1)
        with path.open("wb") as file:
            file.writelines(chance.randbytes(1 << 20) for _ in range(limits.ARTIFACT >> 20))

        def get():
            artifact = rig.lead.artifact.get(id, inline=False).artifact
            assert sum(map(len, artifacts.read(rig.lead, artifact))) == limits.ARTIFACT

        for what, work in ("put", lambda: artifacts.put(rig.dev, id, path, "large")), ("get", get):
            began = time.perf_counter()
            report_cost(what, *meanwhile(rig, work))
            report(what, time.perf_counter() - began, "s")
