"""`rigctl mcp`, driven by the official client against a real daemon."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

import mcp
import pytest

from rigctl.agents import tools
from rigd.domain import notices, schedule
from tests.support.rig import BIN, until

one_engine = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)


class Agent:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        if result.structured_content is None:
            return result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refusal(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return json.loads(result.content[0].text)["error"]


@asynccontextmanager
async def agent(rig, seat="dev@shop", mode="auto", **env):
    env = rig.environment(RIG_SEAT=seat, **env)
    server = mcp.StdioServerParameters(command=str(BIN / "rigctl"), args=["mcp"], env=env)
    async with mcp.Client(server, mode=mode) as client:
        yield Agent(client)


@pytest.mark.parametrize(
    ("engine", "mode"), [("sqlite", "legacy"), ("postgres", "auto")], indirect=["engine"]
)
async def test_an_agent_creates_claims_blocks_waits_and_hands_off(rig, mode):
    async with agent(rig, mode=mode) as dev:
        id = (await dev("create", destination="dev", body="Migrate the orders"))["item"]["id"]
        assert "Migrate the orders" in await dev("brief")
        assert (await dev("claim", next=True))["item"]["holder"] == "dev@shop"
        question = {"summary": "Drop it?", "evidence_ref": "plan.md", "option": ["Yes", "No"]}
        await dev("block", id=id, on="human", continuation="Run step 3", **question)
        waiting = asyncio.create_task(dev("wait"))
        await asyncio.to_thread(rig.human.queue.resolve, id, decision="No")
        [notice] = (await waiting)["items"]
        assert "decided: No" in notice["text"] and "Run step 3" in notice["text"]
        assert (await dev("wait", timeout="0s"))["items"] == []
        passed = await dev("handoff", id=id[-8:], to="qa", note="Please check")
        assert passed["closed"]["state"] == "handed-off"
        assert (await dev("claim", next=True))["item"] is None
    assert rig.qa.queue.claim(next=True).item.id == passed["created"]["id"]


@one_engine
async def test_the_rest_of_an_agents_day_is_within_reach(rig, tmp_path):
    dropped = rig.lead.queue.inbox_drop("dev", body="Could you look?").entry.id
    rig.lead.pool.init("chores", items=["Sweep"], stop_file=str(tmp_path / "STOP"))
    reviewed = rig.qa.queue.claim(rig.create("qa@shop", require=["log,verdict=dev"]))
    rig.qa.artifact.put(reviewed.item.id, "log", content="naïve".encode())
    async with agent(rig) as dev:
        absorbed = await dev("call", op="queue.inbox-absorb", arguments={"id": dropped})
        id = absorbed["item"]["id"]
        assert "items" in (await dev("help", op="queue fanout"))["properties"]
        children = {"parent": id, "destination": "qa", "items": [{"ref": "a", "body": "Part A"}]}
        assert (await dev("call", op="queue.fanout", arguments=children))["verified"] == 1
        await dev("emit", body="The build is slow")
        await dev("put_artifact", id=id, name="notes", text="Résumé\n")
        log = await dev("call", op="artifact.get", arguments={"id": reviewed.item.id})
        assert log["text"] == "naïve"
        await dev("verdict", id=reviewed.item.id, outcome="pass")
        chore = (await dev("claim", **{"from": "chores"}))["item"]["id"]
        done = await dev("complete", id=chore, result={"missing": None, "found": []})
        assert done["item"]["result"] == {"missing": None, "found": []}
        assert "error" not in done["item"], "empty fields cost tokens"
    assert rig.lead.artifact.get(id).content == "Résumé\n".encode()
    assert [entry.body for entry in rig.lead.stream.list().items] == ["The build is slow"]
    assert rig.qa.queue.complete(reviewed.item.id).item.state == "done"


@one_engine
async def test_mistakes_come_back_as_errors_that_a_model_can_act_on(rig):
    async with agent(rig) as dev:
        assert "dev@shop" in (await dev.refusal("create", destination="dve", body="x"))["message"]
        assert "`body`" in (await dev.refusal("create", destination="qa", body=7))["message"]
        assert "colour" in (await dev.refusal("list", colour="red"))["message"]
        assert "duration" in (await dev.refusal("wait", timeout="soon"))["message"]
        assert "claim" in (await dev.refusal("claimm"))["hint"]
        assert "inside" in (await dev.refusal("call", op="queue.cancel", id="1"))["message"]
        assert (await dev.refusal("call", op="queue.cancel", arguments=[]))["code"] == "invalid"
        for op in ("queue.resolve", "token.issue", "route.attach", "seat.add"):
            assert (await dev.refusal("call", op=op))["code"] == "unknown_operation"
        forced = await dev.refusal("complete", id=rig.create("qa@shop"), force=True)
        assert forced["code"] == "human_required"

        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                waiting = asyncio.create_task(dev("claim", next=True, wait="5m"))
                await asyncio.to_thread(
                    until, lambda: rig.listeners(schedule.ready_topic("dev@shop"))
                )
                deadline.reschedule(0)
                await waiting
        await asyncio.to_thread(until, lambda: not rig.listeners(schedule.ready_topic("dev@shop")))
        assert rig.item(rig.create()).state == "pending", "a cancelled call claims nothing"


@one_engine
@pytest.mark.parametrize("seat", ["", "human"])
async def test_it_never_acts_as_a_person(rig, seat):
    async with agent(rig, seat) as nobody:
        error = await nobody.refusal("create", destination="dev@shop", body="Do it")
    assert error["code"] == "no_seat" and "seat run" in error["hint"]
    assert rig.human.queue.list().items == []


async def test_it_restarts_a_stopped_daemon_and_its_tool_list_is_under_8_kb(fresh):
    fresh.human.seat.add(["dev@shop"])
    fresh.stop()
    async with agent(fresh) as dev:
        listed = await dev.client.list_tools()
        await asyncio.to_thread(until, lambda: fresh.pid)
    assert len(listed.model_dump_json(by_alias=True, exclude_none=True).encode()) < 8000
    for tool in listed.tools:
        assert tool.input_schema["type"] == "object" and tool.description
        assert not any(word in json.dumps(tool.input_schema) for word in ("anyOf", "$ref"))


@one_engine
def test_a_client_that_dies_before_it_gets_the_reply_leaves_the_notice_outstanding(rig):
    child = rig.spawn("mcp", "--as", "dev@shop", stdin=subprocess.PIPE)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=child.stdin, flush=True)

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    send(id=1, method="initialize", params=hello | {"clientInfo": {"name": "t", "version": "1"}})
    assert json.loads(child.stdout.readline())["result"]["serverInfo"]["name"] == "rig"
    child.stdout.close()
    send(method="notifications/initialized")
    send(id=2, method="tools/call", params={"name": "wait"})
    until(lambda: rig.listeners(notices.topic("dev@shop")))
    id = rig.create()
    until(lambda: not rig.listeners(notices.topic("dev@shop")))
    child.stdin.close()
    child.wait(60)
    assert rig.lead.notice.trail(id).reached == "stored"


def test_no_operation_on_offer_administers_the_daemon():
    assert [name for name, op in tools.offered().items() if op.scope == "admin"] == []
    for op in tools.offered().values():
        assert tools.schema_of(op)["type"] == "object"
