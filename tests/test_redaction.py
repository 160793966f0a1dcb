"""`audit redact`: the text is gone from everywhere, nothing else is, and the chain verifies."""

import json
import sqlite3
from base64 import b64encode
from contextlib import closing
from pathlib import Path

import pytest

from rigd.model import events
from rigd.model.events import MARK, Event
from rigd.model.item import Item
from rigd.model.record import NOUNS
from tests.support.rig import refused
from tests.support.tamper import complaints, sound, tamper

SECRET = "sk4Tq9ZxW7vLm2Rb8YhN"
FILE = (SECRET + "_").encode() * 30_000  # its length is a multiple of 3, so base64 repeats too
TRACES = (SECRET.encode(), b64encode(FILE[:21]))
on_sqlite = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)


def tables_with_the_secret(rig):
    return [
        table
        for table in ("event", "reply", *NOUNS)
        if any(trace.decode() in repr(rig.sql(f"SELECT * FROM {table}")) for trace in TRACES)
    ]


def leak_everywhere(rig):
    """Returns the first of three rows that carry the work."""
    first = rig.lead.queue.create(
        destination="dev",
        body=f"Use {SECRET} to log in\n" + f"and {SECRET} " * 3000,
        tags=[f"key:{SECRET}"],
        evidence_ref=f"https://example.test/?k={SECRET}",
        data={"key": SECRET},
        settings={"key": SECRET},
        key="the-first",
    ).item.id
    rig.lead.queue.create(destination="qa", body="Afterwards", after=[first])
    rig.dev.queue.claim(first)
    rig.dev.artifact.put(first, "env", content=FILE, note=SECRET)
    rig.dev.queue.block(first, on=f"external:{SECRET}", wake_after="1h", continuation=SECRET)
    rig.dev.queue.block(first, on="human", summary=SECRET, evidence_ref=SECRET, option=[SECRET])
    rig.human.queue.resolve(first, decision=f"Yes, {SECRET}", note="Go on")
    rig.qa.queue.update(first, note=f"Is {SECRET} right?")
    second = rig.dev.queue.handoff(first, to="qa", note=f"Mind {SECRET}").created.id
    rig.qa.queue.claim(second)
    rig.qa.artifact.put(second, "copy", content=FILE)
    waiter = rig.claimed(body="Wait for it")
    rig.dev.queue.block(waiter, on=second)
    rig.qa.queue.fail(second, error="It broke")
    rig.lead.queue.requeue(second)
    return first


@on_sqlite
def test_the_secret_is_nowhere_under_the_home(live):
    home = Path(live.home.path)

    def files_with_the_secret():
        files = (path for path in home.rglob("*") if path.is_file())
        return {path.name for path in files if any(t in path.read_bytes() for t in TRACES)}

    first = leak_everywhere(live)
    live.stop()  # which moves it all from the WAL to the main file
    for copy in ("rigd.db.format-1.bak", "rigd.log.1"):
        (home / copy).write_text(f"ValueError: 'log in\\n{SECRET} and'\n")
    for n in range(200):  # pages split and merge around the text
        live.qa.queue.update(first, note=f"{n} {SECRET} " * n + ".")
        live.create(body="Other work " * n + ".")
    assert files_with_the_secret() >= {"rigd.db", "rigd.db-wal", "rigd.log.1"}

    said = live.cli("--as", "human", "audit", "redact", first[-8:], "--delete-copies").stdout
    assert files_with_the_secret() == set()
    assert "rigd.db.format-1.bak" in said and "ValueError" in (home / "rigd.log.1").read_text()
    assert live.human.queue.list(all=True, search=SECRET).items == []
    live.kill()
    assert sound(live).redactions >= 3 and files_with_the_secret() == set()


def test_it_is_in_no_table_and_a_rebuild_does_not_bring_it_back(rig):
    first = leak_everywhere(rig)
    head = rig.dev.audit.head().digest
    assert {"event", "item", "reply", "notice", "chunk"} <= set(tables_with_the_secret(rig))
    plan = rig.human.audit.redact(first, dry_run=True)
    assert rig.dev.audit.head().digest == head
    reply = rig.human.audit.redact(first)
    assert reply.records == plan.records and tables_with_the_secret(rig) == []
    assert bool(reply.unreached) == rig.service.store.engine.shared
    assert rig.human.audit.verify(head=head).ok
    shown = rig.item(first)
    assert (shown.body, shown.summary, shown.tags, shown.data) == (MARK, MARK, [], None)
    assert rig.history(first)[-1] == "redacted"
    with refused("redacted"):
        rig.dev.artifact.get(first)
    tamper(rig, "DELETE FROM item")
    rig.human.audit.rebuild()
    assert rig.item(first) == shown and tables_with_the_secret(rig) == []
    assert rig.human.audit.redact(first).records == []
    assert MARK in rig.cli("queue", "show", first, "--full").stdout
    sound(rig)


@pytest.mark.parametrize("named", [0, 1])
def test_copies_go_whichever_row_is_named_and_other_text_stays(rig, named):
    first = rig.claimed(body=f"Use {SECRET}")
    rig.dev.queue.update(first, note="First's own note")
    second = rig.dev.queue.handoff(first, to="qa").created.id
    rig.qa.queue.update(second, note="Second's own note")
    third = rig.qa.queue.handoff(second, to="lead", body="Write it up").created.id
    rig.human.audit.redact((first, second)[named])
    assert tables_with_the_secret(rig) == []
    notes = [e.note for e in rig.qa.queue.transitions((second, first)[named]).items if e.note]
    assert notes == [("Second's own note", "First's own note")[named]]
    assert rig.item(third).body == "Write it up"
    sound(rig)


def test_only_the_copied_field_of_an_event_goes_and_the_rest_stays_protected(rig):
    first = rig.claimed(data={"key": SECRET})
    second = rig.dev.queue.handoff(first, to="qa", body="A body of its own").created.id
    rig.human.audit.redact(first)
    assert (rig.item(second).body, rig.item(second).data) == ("A body of its own", None)
    sound(rig)
    edit = "UPDATE {0} SET {1} = replace({1}, 'own', 'OWN')".format
    tamper(rig, edit("event", "text"), edit("item", "body"), edit("item", "summary"))
    assert "has had its text altered" in complaints(rig)


def test_unrelated_rows_with_the_same_text_are_named_and_left_alone(rig):
    first, twin, other = rig.claimed(body=SECRET), rig.create(body=SECRET), rig.claimed()
    for id in (first, other):
        rig.dev.artifact.put(id, "env", content=FILE)
    assert rig.human.audit.redact(first).also_in == sorted([twin, other])
    assert rig.item(twin).body == SECRET and rig.dev.artifact.get(other).content == FILE
    for id in (twin, other):
        rig.human.audit.redact(id)
    assert tables_with_the_secret(rig) == []


def test_a_repeated_request_gets_its_first_reply_without_the_text(rig):
    request = {"destination": "dev", "body": SECRET, "tags": ["a"], "data": "b", "key": "once"}
    id = rig.lead.queue.create(**request).item.id
    rig.create(body="Another's text")
    claim = {"next": True, "count": 2, "key": "both"}
    rig.dev.queue.claim(**claim)
    rig.human.audit.redact(id)
    again = rig.lead.queue.create(**request).item
    assert (again.id, again.body, again.tags, again.state) == (id, MARK, [], "pending")
    assert [item.body for item in rig.dev.queue.claim(**claim).items] == [MARK, "Another's text"]


@pytest.mark.parametrize("named", ["row", "entry"])
def test_it_reaches_the_stream_and_the_inbox(rig, named):
    seen = rig.qa.stream.emit(body=f"Saw {SECRET}", hint_tags=[SECRET], interrupt=True).item.id
    rig.lead.project.lease_acquire()
    routed = rig.lead.project.classify(seen, destination="dev").item.id
    mail = rig.qa.queue.inbox_drop("dev", body=f"Take {SECRET}").entry.id
    absorbed = rig.dev.queue.inbox_absorb(mail).item.id
    for id in (routed, absorbed) if named == "row" else (seen, mail[-8:]):
        rig.human.audit.redact(id)
    assert tables_with_the_secret(rig) == []
    assert rig.qa.stream.show(seen).item.body == MARK
    sound(rig)


@on_sqlite
def test_a_removed_view_can_be_redacted(rig):
    rig.dev.view.register(name="keys", definition=f"SELECT '{SECRET}' AS id")
    rig.dev.view.remove("keys")
    rig.human.audit.redact("view:keys")
    assert tables_with_the_secret(rig) == []
    sound(rig)


def test_one_artifact_can_be_redacted_alone(rig):
    id = rig.claimed(require=["env"])
    artifact = rig.dev.artifact.put(id, "env", content=FILE).artifact
    rig.human.audit.redact(artifact.id)
    assert tables_with_the_secret(rig) == [] and rig.item(id).body == "Do the thing"
    with refused("evidence_missing"):
        rig.dev.queue.complete(id)
    sound(rig)


def test_a_redacted_row_still_waits_and_wakes(rig):
    blocker, on_row, on_person = rig.create(destination="qa"), rig.claimed(), rig.claimed()
    rig.dev.queue.block(on_row, on=blocker, continuation=SECRET)
    rig.dev.queue.block(on_person, on="human", summary=SECRET, evidence_ref="x", option=["a"])
    for id in (on_row, on_person):
        rig.human.audit.redact(id)
    assert [row["id"] for row in rig.view("escalations")] == [on_person]
    assert on_person in [notice.item_id for notice in rig.read_notices("human@host")]
    rig.qa.queue.complete(blocker)
    rig.human.queue.resolve(on_person, decision="Yes")
    assert {rig.item(id).state for id in (on_row, on_person)} == {"in-progress"}
    sound(rig)


def test_only_a_person_redacts(rig):
    id = rig.create(body=SECRET)
    for client in (rig.lead, rig.client()):
        with refused("human_required"):
            client.audit.redact(id)
    for unknown in ("00000000", "dev@shop", "nothing"):
        with refused("not_found"):
            rig.human.audit.redact(unknown)
    assert rig.item(id).body == SECRET


def erase_behind_its_back(rig, id, name):
    """Erase a part just as a redaction would, but with no record of it."""
    sql = f"SELECT {', '.join(events.COLUMNS)} FROM event WHERE subject = :id ORDER BY seq"
    event = next(e for row in rig.sql(sql, id=id) if name in (e := Event(*row)).parts())
    event.erase([name])
    values = f"salt = '{event.salt}', note = '{event.note}', text = '{event.text}'"
    tamper(rig, f"UPDATE event SET {values} WHERE seq = {event.seq}")
    return event.seq


@pytest.mark.parametrize("redacted_before", [False, True])
def test_an_erasure_that_no_redaction_accounts_for_is_caught(rig, redacted_before):
    id = rig.claimed()
    if redacted_before:
        rig.human.audit.redact(id)
    rig.qa.queue.update(id, note="I object")
    erase_behind_its_back(rig, id, events.NOTE)
    assert "has lost text that no redaction accounts for" in complaints(rig)


def test_an_edit_cannot_be_passed_off_as_a_redaction(rig):
    id = rig.create(body="Pay 10", summary="Pay")
    erase_behind_its_back(rig, id, "body")
    forged = {"body": "Pay 1000"}
    rig.write(lambda tx: tx.change(tx.get(Item, id), "redacted", forged, detail={"erased": 1}))
    assert "is called a redaction, but is an edit" in complaints(rig)


def test_text_cannot_be_put_back_where_it_was_erased(rig):
    id = rig.create(body="Pay 10")
    rig.human.audit.redact(id)
    text = json.dumps({"body": "Pay 10"})
    tamper(rig, f"UPDATE event SET text = '{text}' WHERE subject = '{id}' AND kind = 'created'")
    assert "has had its text altered" in complaints(rig)


@on_sqlite
def test_it_says_so_if_a_reader_keeps_old_pages_alive(rig, monkeypatch):
    monkeypatch.setattr("rigd.store.scrub.TRIES", 1)
    id = rig.create(body=SECRET)
    with closing(sqlite3.connect(f"file:{rig.home.database}?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM item").fetchall()
        with refused("store_busy"):
            rig.human.audit.redact(id)
    rig.human.audit.redact(id)
    assert Path(f"{rig.home.database}-wal").stat().st_size < 50_000
    assert SECRET.encode() not in Path(rig.home.database).read_bytes()


@pytest.mark.parametrize("body", ["Note: {}\nThen test", "Use {key} now\nThen deploy"])
def test_a_handoffs_quoted_or_edited_copy_goes_with_the_summary_cut_from_it(rig, body):
    original = f"Use {SECRET} now\nThen build"
    first = rig.claimed(body=original)
    rig.dev.queue.handoff(first, to="qa", body=body.format(original, key=SECRET))
    rig.human.audit.redact(first)
    assert tables_with_the_secret(rig) == []
    sound(rig)


def test_children_lose_what_they_inherited_and_keep_a_body_from_the_same_template(rig):
    template = "Part {}\nFollow the house style throughout"
    parent = rig.claimed(body=template.format(0), tags=[SECRET], settings={"key": SECRET})
    inherited = {"tags": [SECRET, "own"], "settings": {"key": SECRET}}
    child = rig.create(body=template.format(1), parent=parent, **inherited)
    assert rig.human.audit.redact(parent).also_in == [child]
    assert tables_with_the_secret(rig) == [] and rig.item(child).body == template.format(1)
    sound(rig)


def test_a_pools_prompt_goes_from_its_claims_too(rig):
    rig.lead.pool.init("chores", items=["a", "b"], prompt=f"Use {SECRET}")
    rig.dev.queue.claim(from_="chores")
    rig.human.audit.redact("chores@shop")
    assert tables_with_the_secret(rig) == []
    assert rig.dev.queue.claim(from_="chores").task_prompt == MARK
    sound(rig)
