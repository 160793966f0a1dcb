"""The HTTP interface, as a program in any language meets it."""

import asyncio
import json

import pytest

from rigctl import RigError
from rigctl.api import limits
from rigd import config
from rigd.server.app import make_app
from rigd.server.daemon import running
from tests.support.rig import SEATS, Rig

ROW = {"destination": "dev", "body": "Go"}


@pytest.fixture
async def http(tmp_path, engine, aiohttp_client):
    """pytest-aiohttp's client on the application of a real daemon, as lead@shop."""
    home = Rig(tmp_path / "home", engine).home
    async with running(home, config.load(home)) as service:
        client = await aiohttp_client(
            make_app(service, tokens_only=False), headers={"Rig-Seat": "lead@shop"}
        )
        await client.post("/v1/seat.add", json={"seats": SEATS}, headers={"Rig-Seat": "human"})
        yield client
        service.store.hub.close()
        await client.close()


async def post(http, name, body=None, **options):
    response = await http.post(f"/v1/{name}", json=body, **options)
    return response.status, await response.json()


async def test_a_call_takes_its_key_from_a_header(http):
    first = await post(http, "queue.create", ROW, headers={"Idempotency-Key": "k"})
    assert await post(http, "queue.create", ROW, headers={"Idempotency-Key": "k"}) == first
    status, listed = await post(http, "queue.list")
    assert (status, listed["truncated"], listed["next_cursor"]) == (200, False, None)
    assert [item["id"] for item in listed["items"]] == [first[1]["item"]["id"]]
    assert listed["items"][0]["created_at"].endswith("Z")


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


BAD_ROWS = [
    ({"colour": "red"}, "invalid", "colour"),
    ({"body": ""}, "invalid", "body"),
    ({"body": "a\0b"}, "invalid", "NUL"),
    ({"body": 7}, "invalid", "body"),
    ({"priority": "asap"}, "invalid", "asap"),
    ({"tier": "glacial"}, "invalid", "glacial"),
    ({"tags": ["a\nb"]}, "invalid", "tags"),
    ({"max_attempts": 0}, "invalid", "max_attempts"),
    ({"not_before": "tomorrow"}, "invalid", "not_before"),
    ({"not_before": "9999-01-01T00:00:00Z"}, "invalid", "not_before"),
    ({"expires_at": "2001-01-01T00:00:00Z"}, "invalid", "expires_at"),
    ({"settings": [1]}, "invalid", "settings"),
    ({"after": ["00000000"]}, "not_found", "00000000"),
    ({"body": "é" * (limits.BODY // 2 + 1)}, "too_large", "1 MiB"),
    ({"data": "x" * limits.BODY}, "too_large", "1 MiB"),
    ({"data": nested(65)}, "too_large", "64"),
    ({"tags": [f"t{n}" for n in range(65)]}, "too_large", "64"),
    ({"tags": [f"t{n}" for n in range(64)], "mission": "m"}, "too_large", "64"),
    ({"after": ["00000000"] * 1001}, "too_large", "1,000"),
]


async def test_bad_input_is_named_and_stores_nothing(http):
    for fields, code, cause in BAD_ROWS:
        status, reply = await post(http, "queue.create", ROW | fields)
        assert 400 <= status < 500
        assert reply["error"]["code"] == code and cause in reply["error"]["message"], reply
    for body in (b"{", b"[]", b"\xff", b'{"body":"\\ud800"}', b'{"data":' + b"[" * 100_000):
        response = await http.post("/v1/queue.create", data=body)
        assert response.status in (400, 413), body[:20]
    assert (await post(http, "queue.list", {"all": True}))[1]["items"] == []


async def test_input_at_the_limits_is_stored_whole(http):
    fields = {
        "body": "é" * (limits.BODY // 2),
        "data": nested(64),
        "tags": list(map(str, range(64))),
    }
    id = (await post(http, "queue.create", ROW | fields))[1]["item"]["id"]
    item = (await post(http, "queue.show", {"id": id, "full": True}))[1]["item"]
    assert {name: item[name] for name in fields} == fields


async def test_a_wrong_route_says_what_is_near(http):
    status, reply = await post(http, "queue.craete", ROW)
    assert (status, reply["error"]["hint"]) == (404, "did you mean queue.create?")
    response = await http.get("/v1/queue.list")
    assert (response.status, (await response.json())["error"]["code"]) == (405, "no_route")


async def test_a_batch_runs_in_order_and_each_part_stands_alone(http):
    calls = [
        ("queue.create", {"destination": "lead", "body": "First"}),
        ("queue.create", {"destination": "nobody", "body": "Refused"}),
        ("queue.claim", {"next": True}),
        ("queue.list", {}),
        ("queue.nonesuch", {}),
    ]
    batch = {"operations": [{"op": op, "body": body} for op, body in calls]}
    for _ in range(2):
        _, reply = await post(http, "batch", batch, headers={"Idempotency-Key": "b"})
        assert [result["status"] for result in reply["results"]] == [200, 404, 200, 200, 404]
        assert [item["state"] for item in reply["results"][3]["body"]["items"]] == ["in-progress"]
    too_many = {"operations": [{"op": "queue.create", "body": ROW}] * 1001}
    assert (await post(http, "batch", too_many))[0] == 413


async def events(response, count):
    found = []
    while len(found) < count:
        if (line := await response.content.readline()).startswith(b"data: "):
            found.append(json.loads(line[6:]))
    return found


async def test_the_feed_resumes_with_no_gap_and_no_repeat(http):
    async def create():
        return (await post(http, "queue.create", ROW))[1]["item"]["id"]

    await create()
    async with http.get("/v1/events") as feed:
        made = [await create() for _ in range(3)]
        seen = await events(feed, 2)
    made += [await create() for _ in range(2)]
    async with http.get("/v1/events", headers={"Last-Event-ID": str(seen[-1]["seq"])}) as feed:
        made.append(await create())
        seen += await events(feed, 4)
    assert [event["subject"] for event in seen] == made
    assert (await http.get("/v1/events?after=soon")).status == 400


async def test_the_async_client_merges_calls_and_keeps_their_outcomes_apart(rig):
    def commits():
        return rig.sql("SELECT commits FROM head")[0][0]

    before = commits()
    async with rig.async_client("lead@shop") as lead:
        calls = [
            lead.queue.create(destination="nobody" if n == 7 else "dev", body=f"Task {n}")
            for n in range(50)
        ]
        replies = await asyncio.gather(*calls, return_exceptions=True)
    assert commits() == before + 1
    refusal = replies.pop(7)
    assert isinstance(refusal, RigError) and refusal.code == "unknown_seat"
    assert [reply.item.body for reply in replies] == [f"Task {n}" for n in range(50) if n != 7]
