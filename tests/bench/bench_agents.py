"""What rigd costs an agent: time on each tool call, and tokens in each session."""

import asyncio
import json
import sys
from functools import partial

import mcp

from tests.bench.measure import daemon, medians, process_ms, report
from tests.support.rig import BIN

TOOL_CALL = json.dumps(
    {"session_id": "1", "hook_event_name": "PostToolUse", "tool_response": {"stdout": "x" * 4000}}
).encode()


def bench_hooks():
    """a whole rig-hook process with nothing to say, against python -c pass"""
    with daemon() as rig:
        rig.claimed()
        hook = BIN / "rig-hook"
        runs = {
            "python -c pass": ([sys.executable, "-c", "pass"], "dev@shop"),
            "rig-hook tool, holding a row": ([hook, "tool"], "dev@shop"),
            "rig-hook stop, with no work": ([hook, "stop"], "qa@shop"),
            "rig-hook tool, with no seat": ([hook, "tool"], ""),
        }
        measures = {
            name: partial(process_ms, command, rig.environment(RIG_SEAT=seat), TOOL_CALL)
            for name, (command, seat) in runs.items()
        }
        times = medians(measures, 61)
    floor = times.pop("python -c pass")
    report("python -c pass", floor, "ms")
    for name, ms in times.items():
        report(name, ms / floor, at_most=1.7, note=f"{ms:.0f} ms")


def bench_sizes():
    """what an agent is given to read"""

    async def measure(rig):
        async with rig.async_client("lead@shop") as lead:
            bodies = (f"Task {n}: check the search page in every browser" for n in range(1003))
            await asyncio.gather(*(lead.queue.create(destination="dev", body=b) for b in bodies))
        rig.dev.queue.claim(next=True, count=3)
        env = rig.environment(RIG_SEAT="dev@shop")
        server = mcp.StdioServerParameters(command=str(BIN / "rigctl"), args=["mcp"], env=env)
        async with mcp.Client(server) as client:
            return await client.list_tools()

    with daemon() as rig:
        listed = asyncio.run(measure(rig))
        brief = rig.cli("brief", "--as", "dev@shop").stdout
    size = len(listed.model_dump_json(by_alias=True, exclude_none=True).encode())
    report("MCP tool list", size, "B", at_most=8000, note=f"{len(listed.tools)} tools")
    report("brief, with 1,000 rows waiting", len(brief.encode()), "B", at_most=2000)
