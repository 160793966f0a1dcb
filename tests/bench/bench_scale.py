"""Commands over a short history and a long one, through each interface and on each engine."""

import asyncio
import os
from contextlib import AsyncExitStack, ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import mcp

from rigctl import process
from rigctl.api import operations
from rigctl.api.base import fields_of
from tests.bench.cases import DEV, cases
from tests.bench.history import fill
from tests.bench.measure import daemon, medians, process_ms, report, seconds
from tests.support.postgres import Postgres, settings_for
from tests.support.rig import BIN

SIZES = (1000, 1_000_000)
SHOWN = 3  # the worst ratios of each interface, and any miss; BENCH_ALL=1 shows every one
MCP_TOOLS = {"queue.list", "queue.show", "queue.create", "queue.complete", "notice.brief"}


def by_python(rig, seat, name, make):
    op = operations()[name]
    return 1000 * seconds(partial(rig.client(seat).call, op, op.request(**make())))


def by_command(rig, seat, name, make):
    words, given = name.split("."), make()
    for field in fields_of(operations()[name].request):
        if (value := given.get(field.attribute)) is not None:
            words += [field.option] * (not field.positional) + [value] * (value is not True)
    return process_ms([BIN / "rigctl", "--as", seat, *words], rig.environment())


def by_hook(rig, event):
    return process_ms([BIN / "rig-hook", event], rig.environment(RIG_SEAT=DEV), b"{}")


async def by_mcp(rigs, all_cases):
    times = {name: ([], []) for name in MCP_TOOLS}
    async with AsyncExitStack() as stack:
        clients = []
        for rig in rigs:
            env = rig.environment(RIG_SEAT=DEV)
            server = mcp.StdioServerParameters(command=str(BIN / "rigctl"), args=["mcp"], env=env)
            clients.append(await stack.enter_async_context(mcp.Client(server)))
        for name in [*MCP_TOOLS] * 21:
            for client, own, taken in zip(clients, all_cases, times[name], strict=True):
                fields = (own.get(name) or own[f"{name}, closed"])[2]()
                began = perf_counter()
                assert not (await client.call_tool(name.partition(".")[2], fields)).is_error
                taken.append(1000 * (perf_counter() - began))
    return {name: [median(taken) for taken in both] for name, both in times.items()}


def restart_ms(rig):
    rig.stop()
    return 1000 * seconds(partial(process.start, rig.home))


def resident_mib(rig):
    return int(Path(f"/proc/{rig.pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def compare(measures, rounds):
    return list(medians(dict(enumerate(measures)), rounds).values())


def show(interface, times, unit="ms"):
    ranked = sorted(times, key=lambda title: times[title][0] / times[title][1])
    for place, title in enumerate(ranked):
        short, long = times[title]
        if place < SHOWN or long > 2 * short or os.environ.get("BENCH_ALL"):
            note = f"{short:.2f} {unit}, then {long:.2f} {unit}"
            report(f"{interface}: {title}", long / short, at_most=2, note=note)
    if len(times) > SHOWN:
        slowest = max(times, key=lambda title: times[title][1])
        typical = median(long for _, long in times.values())
        note = f"the slowest is {slowest}, {times[slowest][1]:.2f} {unit}"
        report(f"{interface}: median of {len(times)}, at {SIZES[1]:,}", typical, unit, note=note)


def at_scale(stack, settings):
    rigs = [stack.enter_context(daemon(each)) for each in settings]
    for rig, size in zip(rigs, SIZES, strict=True):
        fill(rig, size)
    pairs = [(rig, cases(rig)) for rig in rigs]
    for interface, run, rounds in (("Python", by_python, 21), ("CLI", by_command, 5)):
        titles = [title for title in pairs[0][1] if run is by_python or title != "pool.add"]
        measures = {t: [partial(run, rig, *own[t]) for rig, own in pairs] for t in titles}
        show(interface, {title: compare(both, rounds) for title, both in measures.items()})
    show("MCP", asyncio.run(by_mcp(rigs, [own for _, own in pairs])))
    events = ("start", "tool", "stop")
    show("hook", {e: compare([partial(by_hook, rig, e) for rig in rigs], 21) for e in events})
    show("daemon", {"memory after all that": [resident_mib(rig) for rig in rigs]}, "MiB")
    show("daemon", {"start": compare([partial(restart_ms, rig) for rig in rigs], 5)})


def bench_sqlite():
    """each command at 1,000,000 rows of history, against its time at 1,000 (Linux only)"""
    with ExitStack() as stack:
        at_scale(stack, [""] * 2)


def bench_postgres():
    """the same on PostgreSQL"""
    with ExitStack() as stack:
        server = stack.enter_context(closing(Postgres(durable=True)))
        at_scale(stack, [settings_for(stack.enter_context(server.database())) for _ in SIZES])
