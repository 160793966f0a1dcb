"""Opening a manifest's children, and joining on them."""

import json
from datetime import timedelta, timezone

import pytest
from msgspec import structs

from rigctl.api.fanout import Child, Fanout
from rigctl.errors import Unavailable
from rigctl.fanout import submit
from tests.pools.support import lose_a_reply, one_engine, rows
from tests.support.rig import refused
from tests.support.tokens import with_token

SETTINGS = {"model": "large", "effort": "high"}


def child(ref, **fields):
    return Child(ref=ref, **{"body": f"Do {ref}"} | fields)


def fan(client, *children, **fields):
    fields = {"destination": "qa", "scope": None if "parent" in fields else "s"} | fields
    return submit(client.call, Fanout(items=list(children), **fields))


def ids(result):
    assert not result.errors
    return [queued.id for queued in result.queued]


def test_children_open_in_dependency_order_and_the_parent_joins_on_them(rig):
    parent = rig.claimed()
    result = fan(rig.dev, child("ship", after=["a", "b"]), child("a"), child("b"), parent=parent)
    ship, a, b = ids(result)
    assert (result.submitted, result.verified) == (3, 3)
    rig.dev.queue.block(parent, on="children", continuation="Merge")
    with refused("gated"):
        rig.qa.queue.claim(ship)
    for expected in (a, b, ship):
        assert rig.item(parent).state == "blocked"
        assert rig.qa.queue.complete(rig.qa.queue.claim(next=True).item.id).item.id == expected
    assert rig.item(parent).state == "in-progress"
    assert "3 done" in rig.read_notices("dev@shop")[-1].text


def test_a_rerun_makes_no_twins_and_says_what_was_new(rig, monkeypatch):
    lost = lose_a_reply(monkeypatch, "queue.fanout")
    time = rig.clock.at("1h")
    first = fan(rig.dev, child("a"), child("b", not_before=time))
    assert lost and [queued.created for queued in first.queued] == [True, True]
    rig.qa.queue.complete(ids(first)[0])
    elsewhere = time.astimezone(timezone(timedelta(hours=9)))
    manifest = child("c", after=["a", "b"]), child("b", not_before=elsewhere), child("a")
    again = fan(rig.human, *manifest, destination="qa@shop")
    assert [queued.created for queued in again.queued] == [True, False, False]
    assert ids(again)[:0:-1] == ids(first) and again.verified == len(rows(rig, "qa")) == 3


def test_whoever_takes_the_parent_over_finds_the_same_children(rig):
    parent = rig.claimed()
    first = fan(rig.dev, child("a"), parent=parent)
    successor = rig.dev.queue.handoff(parent, to="lead").created.id
    assert ids(fan(rig.lead, child("a"), parent=successor)) == ids(first)


def test_an_edited_child_is_a_named_conflict(rig):
    [id] = ids(fan(rig.dev, child("a")))
    with refused("key_conflict") as caught:
        fan(rig.dev, child("new"), child("a", body="Edited"))
    assert "'a'" in caught.value.message and id in caught.value.message
    assert len(rows(rig, "qa")) == 1
    assert ids(fan(rig.dev, child("a", body="Edited"), scope="another")) != [id]


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("bad", "code", "named"),
    [
        (child("b", destination="enginer"), "unknown_seat", "'b'"),
        (child("b", tier="warp"), "invalid", "'b'"),
        (child("b", after=["nope"]), "invalid", "'nope'"),
        (child("b", after=["b"]), "cycle", "b -> b"),
        (child("b", body=" "), "invalid", "entry 2"),
        (child("b", key="k"), "invalid", "'b'"),
        (child("a"), "invalid", "entries 1 and 2"),
    ],
)
@one_engine
def test_one_bad_child_opens_none_and_is_named(rig, bad, code, named, dry_run):
    with refused(code) as caught:
        fan(rig.dev, child("a"), bad, dry_run=dry_run)
    assert named in caught.value.message
    assert rows(rig, "qa") == rig.read_notices("qa@shop") == []


def test_a_manifest_over_its_cap_opens_nothing_and_names_the_entry(rig):
    children = [child(f"n{n}") for n in range(26)]
    with refused("too_large") as caught:
        fan(rig.dev, *children)
    assert "'n25'" in caught.value.message and rows(rig, "qa") == []
    assert fan(rig.dev, *children, max_items=26).verified == 26


def test_an_empty_manifest_or_one_with_no_scope_is_refused(rig):
    with refused("invalid"):
        fan(rig.dev)
    assert ids(fan(rig.dev, allow_empty=True)) == []
    with refused("invalid"):
        fan(rig.dev, child("a"), scope=None)


def test_a_dry_run_says_what_would_be_new_and_changes_nothing(rig):
    [a] = ids(fan(rig.dev, child("a")))
    before = rig.sql("SELECT seq, item_no FROM head")
    result = fan(rig.dev, child("a"), child("b", after=["a"]), dry_run=True)
    assert [(queued.id, queued.created) for queued in result.queued] == [(a, False), (None, True)]
    assert result.submitted == 0 and rig.sql("SELECT seq, item_no FROM head") == before


def test_children_inherit_what_they_do_not_say(rig):
    parent = rig.claimed(tags=["t"], mission="m", priority="urgent", tier="deep", settings=SETTINGS)
    own = {"tags": ["own"], "priority": "routine", "tier": "fast", "settings": {"model": "small"}}
    manifest = child("a"), child("b", **own), child("c", mission="other")
    a, b, c = map(rig.item, ids(fan(rig.dev, *manifest, parent=parent)))
    assert (a.tags, a.priority, a.tier, a.settings) == (
        ["t", "mission:m"],
        "urgent",
        "deep",
        SETTINGS,
    )
    assert (b.tags, b.priority, b.tier) == (["own"], "routine", "fast")
    assert b.settings == {"model": "small", "effort": "high"}
    assert c.tags == ["t", "mission:other"]


def test_a_child_that_reads_back_wrong_or_not_at_all_is_a_shortfall(rig):
    def call(op, request):
        reply = rig.dev.call(op, request)
        if op.name == "queue.show" and reply.item.body == "Do b":
            reply.item = structs.replace(reply.item, body="Garbled")
        if op.name == "queue.show" and reply.item.body == "Do c":
            raise Unavailable("not_running", "the daemon is not running")
        return reply

    result = submit(call, Fanout(items=[*map(child, "abc")], destination="qa", scope="s"))
    assert (result.submitted, result.verified) == (3, 1)
    assert [(e.ref, e.code) for e in result.errors] == [("b", "mismatch"), ("c", "not_running")]


def test_the_tree_is_the_same_from_any_member_and_pages(rig):
    top = rig.claimed()
    a, b = ids(fan(rig.dev, child("a"), child("b", after=["a"]), parent=top))
    [a1] = ids(fan(rig.qa, child("a1"), parent=a))
    b2 = rig.qa.queue.handoff(b, to="lead").created.id
    expected = [(top, 0, None), (a, 1, "a"), (a1, 2, "a1"), (b, 1, "b"), (b2, 1, None)]
    for id in (top, a1, b2):
        first = rig.lead.queue.tree(id, limit=3)
        rest = rig.lead.queue.tree(id, cursor=first.next_cursor)
        assert [(row.id, row.depth, row.ref) for row in first.items + rest.items] == expected
    assert f"\n  {b[-8:]} [b] handed-off qa@shop after a -> " in rig.cli("queue", "tree", a).stdout


@one_engine
def test_the_result_file_tells_of_success_and_of_refusal(rig, tmp_path):
    manifest, saved = tmp_path / "manifest.json", tmp_path / "result.json"
    command = "queue", "fanout", "--manifest", manifest, "--result-file", saved
    manifest.write_text('{"scope": "s", "items": [{"ref": 1, "body": "Go"}]}')
    printed = rig.cli_json(*command, "--destination", "qa")
    assert json.loads(saved.read_text()) == printed
    assert (printed["verified"], printed["errors"], printed["queued"][0]["ref"]) == (1, [], "1")
    rig.cli(*command, "--destination", "dev", code=4)
    result = json.loads(saved.read_text())
    assert (result["verified"], result["errors"][0]["code"]) == (0, "key_conflict")


def test_a_fanout_token_opens_and_reads_its_parents_children(rig):
    parent = rig.claimed(settings=SETTINGS)
    client, _ = with_token(rig, scope="fanout", parent=parent)
    [a] = ids(fan(client, child("a", settings={"model": "large"}), scope=None))
    b = client.queue.create(destination="qa", body="Go", after=[a]).item
    for row in (client.queue.show(a).item, b):
        assert (row.parent, row.settings) == (parent, SETTINGS)
    assert [entry.kind for entry in client.queue.transitions(a).items] == ["created"]
    assert [row.id for row in client.queue.tree(parent).items] == [a, b.id]
    rig.dev.queue.complete(parent)
    with refused("token_ended"):
        client.queue.show(a)


def test_a_fanout_token_reaches_nothing_else(rig):
    parent, other = rig.claimed(settings=SETTINGS), rig.claimed()
    [theirs] = ids(fan(rig.dev, child("taken"), parent=other, scope="s"))
    client, _ = with_token(rig, scope="fanout", parent=parent)
    [own] = ids(fan(client, child("own")))
    go = {"destination": "qa", "body": "Do taken"}
    for beyond in (
        lambda: fan(client, child("a"), parent=other),
        lambda: fan(client, child("a", settings={"model": "small"})),
        lambda: fan(client, child("a", settings={"profile": None}), dry_run=True),
        lambda: fan(client, child("a", after=[other])),
        lambda: client.queue.create(**go, parent=own),
        lambda: client.queue.create(**go, settings={"effort": "low"}),
        lambda: client.queue.show(parent),
        lambda: client.queue.transitions(theirs),
        lambda: client.queue.tree(other),
        lambda: client.queue.list(),
        lambda: client.queue.cancel(own),
        lambda: client.pool.init("mine", items=[1]),
    ):
        with refused("out_of_scope"):
            beyond()
    with refused("key_conflict") as caught:
        fan(client, child("taken"))
    assert theirs not in caught.value.message
    assert client.queue.create(**go).twin is None
