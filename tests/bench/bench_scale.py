"""Commands over a short history and a long one, through each interface and on each engine."""

import asyncio
import os
from contextlib import AsyncExitStack, ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter

import mcp

from rigctl import process
from rigctl.api import operations
from rigctl.api.base import fields_of
from tests.bench.history import fill
from tests.bench.measure import daemon, medians, process_ms, report, seconds
from tests.support.board import ask
from tests.support.postgres import Postgres, settings_for
from tests.support.rig import BIN

SIZES = (1000, 1_000_000)
SHOWN = 3  # the worst ratios of each interface, and any miss; BENCH_ALL=1 shows every one
MCP_TOOLS = {"queue.list", "queue.show", "queue.create", "queue.complete", "notice.brief"}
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
