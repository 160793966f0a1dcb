"""`audit verify`, `head` and `rebuild`, against edits made behind the daemon's back."""

import asyncio
import hashlib
import json
import os
import pty
import random
import threading

import pytest

from rigd.model.record import NOUNS
from rigd.queries import contents
from tests.support import docs
from tests.support.rig import refused
from tests.support.tamper import complaints, sound, tamper


def busy_day(rig):
    """A little of everything. Returns a closed row and an open one."""
    done = rig.claimed(body="Fix the cart", tags=["shop"], require=["log"])
    rig.dev.artifact.put(done, "log", content=b"all green")
    rig.dev.queue.update(done, note="Halfway")
    rig.dev.queue.complete(done, result={"ok": True})
    first = rig.create(body="Long " * 20_000)
    rig.create(after=[first])
    rig.dev.queue.handoff(first, to="qa")
    rig.lead.watchdog.register(target="dev", message="Stand up", every="1h")
    rig.human.token.issue(seat="qa@shop", expires="1d")
    rig.qa.stream.emit(body="The search page is slow")
    rig.qa.queue.inbox_drop("dev", body="Have a look")
    return done, rig.claimed()


def seq_of(rig, id, kind):
    return next(e.seq for e in rig.human.queue.transitions(id).items if e.kind == kind)


def state(rig):
    """Every chained field of every record."""
    return {
        table: rig.sql(f"SELECT {', '.join(kept)} FROM {table} ORDER BY id")
        for table, kind in NOUNS.items()
        if kind.chained and (kept := [f for f in kind.__struct_fields__ if f not in kind.soft])
    }


def test_an_untouched_store_verifies(rig):
    busy_day(rig)
    reply, head = sound(rig), rig.dev.audit.head()
    assert (reply.events, reply.head) == (head.seq, head.digest)
    assert reply.records == sum(map(len, state(rig).values()))
    assert reply.artifacts == 1


@pytest.mark.parametrize(
    "edit",
    [
        "actor = 'qa@shop'",
        "at = at + 1",
        "kind = 'resolved'",
        "changes = '{}'",
        "changes = 'nonsense'",
        "noun = 'nonsense'",
        "note = 'Approved'",
        'text = \'{"result":"42"}\'',
        "text = '['",
        "salt = '', text = ''",
        "salt = '{}'",
        "text_digest = '', salt = '', text = ''",
        "digest = 'f00d'",
    ],
)
@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_an_edited_event_is_named(rig, edit):
    done, _ = busy_day(rig)
    seq = seq_of(rig, done, "completed")
    tamper(rig, f"UPDATE event SET {edit} WHERE seq = {seq}")
    assert f"event {seq} " in complaints(rig).splitlines()[0]
    with refused("history_broken"):
        rig.human.audit.rebuild()


def test_a_note_added_to_an_event_that_had_no_text_is_named(rig):
    seq = seq_of(rig, rig.claimed(), "claimed")
    tamper(rig, f"UPDATE event SET note = 'I take the blame' WHERE seq = {seq}")
    assert f"event {seq} " in complaints(rig)


def test_removed_events_are_named(rig):
    done, _ = busy_day(rig)
    seq, last = seq_of(rig, done, "note"), rig.dev.audit.head().seq
    tamper(rig, f"DELETE FROM event WHERE seq IN (1, {seq}) OR seq > {last - 2}")
    said = complaints(rig)
    assert "event 1 is missing" in said and f"event {seq} is missing" in said
    assert f"events {last - 1} to {last} are missing" in said


def test_reordered_events_are_named(rig):
    id = rig.claimed()
    rig.dev.queue.update(id, note="First")
    rig.dev.queue.update(id, note="Second")
    a = seq_of(rig, id, "note")
    moves = (a, -1), (a + 1, a), (-1, a + 1)
    tamper(rig, *(f"UPDATE event SET seq = {new} WHERE seq = {old}" for old, new in moves))
    assert f"event {a} (note, {id}) was altered, or is out of its place" in complaints(rig)


def test_a_cut_off_tail_is_caught_against_a_saved_head(rig):
    id = rig.claimed()
    before = rig.dev.audit.head()
    rig.qa.queue.update(id, note="This was never tested")
    saved = rig.dev.audit.head().digest
    tamper(
        rig,
        f"DELETE FROM event WHERE seq > {before.seq}",
        f"UPDATE head SET seq = {before.seq}, digest = '{before.digest}'",
    )
    sound(rig)  # by itself, what is left is a perfect history
    assert f"ends at event {before.seq}" in complaints(rig, head=saved)
    with refused("history_broken"):
        rig.human.audit.rebuild(head=saved)
    rig.create()
    assert "saved digest" in complaints(rig, head=saved)
    assert rig.human.audit.verify(head=f" {before.digest.upper()} ").ok
    with refused("invalid"):
        rig.human.audit.verify(head=saved[:20])


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("UPDATE item SET state = 'failed' WHERE id = '{done}'", "{done} has state 'failed'"),
        ("UPDATE item SET state = 'pending', closed_at = NULL WHERE id = '{done}'", "{done} has"),
        ("UPDATE item SET state = 'done', closed_at = 1 WHERE id = '{held}'", "{held} has state"),
        ("UPDATE item SET body = 'Wire the money' WHERE id = '{held}'", "has another body"),
        ("UPDATE item SET requires = NULL", "{done} has requires None"),
        ("UPDATE item SET no = -no; UPDATE item SET no = 6 + no", "has no"),
        ("DELETE FROM item", "{held} is missing"),
        ("INSERT INTO item (no, id) VALUES (99, 'forged')", "row forged has no history"),
        ("UPDATE seat SET kind = 'human' WHERE id = 'dev@shop'", "seat dev@shop has kind"),
        ("DELETE FROM seat WHERE id = 'dev@shop'; DELETE FROM item", "seat dev@shop is missing"),
        ("INSERT INTO seat (id, kind) VALUES ('eve@shop', 'human')", "eve@shop has no history"),
        ("UPDATE receipt SET passed = 0", "has passed 0, where history says 1"),
        ("UPDATE token SET scope = 'admin'", "has scope 'admin'"),
        ("DELETE FROM link; DELETE FROM message; DELETE FROM observation", "is missing"),
    ],
)
def test_edited_state_is_named_and_rebuilt_exactly(rig, edit, said):
    done, held = busy_day(rig)
    before, shown = state(rig), rig.item(held)
    tamper(rig, edit.format(done=done, held=held))
    found = complaints(rig)
    assert said.format(done=done, held=held) in found and "Wire the money" not in found
    assert rig.human.audit.rebuild(dry_run=True).restored and state(rig) != before
    assert rig.human.audit.rebuild().restored
    assert state(rig) == before and rig.item(held) == shown
    assert rig.dev.queue.complete(held).item.state == "done"
    sound(rig)
    assert rig.human.audit.rebuild().restored == 0


def test_rebuilt_records_keep_their_places_in_line_and_their_timers(rig):
    ready, expiring = rig.create(), rig.create(destination="qa", expires_at=rig.clock.at("1h"))
    rig.lead.watchdog.register(target="lead", message="Stand up", every="1h")
    rig.human.token.issue(seat="qa@shop", expires="1d")
    tamper(rig, "DELETE FROM item", "DELETE FROM watchdog", "DELETE FROM token")
    rig.human.audit.rebuild()
    assert rig.dev.queue.claim(next=True).item.id == ready
    rig.advance("61m")
    assert rig.item(expiring).state == "expired"
    assert "Stand up" in [notice.text for notice in rig.read_notices("lead@shop")]
    assert [token.state for token in rig.human.token.list().items] == ["active"]
    assert "rebuilt" in rig.history(ready)
    sound(rig)


@pytest.mark.parametrize("was", ["blocked", "canceled"])
@pytest.mark.parametrize("verb", ["complete", "unclaim"])
def test_an_edit_that_later_work_has_covered_up_is_still_named(rig, was, verb):
    id = rig.claimed()
    rig.dev.queue.block(id, on="human", summary="Ship it?", evidence_ref="report.md")
    if was == "canceled":
        rig.lead.queue.cancel(id)
    rig.stop()
    tamper(rig, "UPDATE item SET state = 'in-progress', wait_kind = NULL, closed_at = NULL")
    rig.start()
    moved = getattr(rig.dev.queue, verb)(id).item
    assert f"was in-progress at event {rig.dev.audit.head().seq}" in complaints(rig)
    rig.human.audit.rebuild()
    assert rig.item(id).state == moved.state
    sound(rig)


@pytest.mark.parametrize(
    "edit", ["UPDATE chunk SET data = 'AAAA'", "DELETE FROM chunk", "DELETE FROM content"]
)
def test_altered_bytes_of_an_artifact_are_named_and_never_served(rig, edit):
    done, _ = busy_day(rig)
    tamper(rig, edit)
    assert rig.dev.artifact.list(done).items[0].id in complaints(rig)
    with refused("content_missing" if "content" in edit else "artifact_corrupt"):
        rig.dev.artifact.get(done)


def test_it_verifies_while_writes_go_on(rig):
    ids = [rig.claimed() for _ in range(300)]
    finished, chance = threading.Event(), random.Random(1)

    def write():
        while not finished.is_set():
            rig.dev.queue.update(chance.choice(ids), note="Still going")
            rig.dev.queue.handoff(rig.create(), to="qa")
            rig.clock.ms += 1

    writer = threading.Thread(target=write)
    writer.start()
    try:
        counts = [sound(rig).events for _ in range(4)]
    finally:
        finished.set()
        writer.join()
    assert counts[0] < counts[-1]


def test_a_hundred_problems_are_listed_and_all_are_counted_and_mended(rig):
    for _ in range(270):
        rig.create()
    tamper(rig, "UPDATE item SET tier = 'deep'")
    reply = rig.human.audit.verify()
    assert (len(reply.problems), reply.problem_count) == (100, 270)
    assert rig.human.audit.rebuild().restored == 270
    sound(rig)


def test_the_commands_say_what_is_wrong_and_what_to_run(rig):
    id = rig.claimed()
    head = rig.cli("audit", "head").stdout.strip()
    assert head in rig.cli("audit", "verify", "--head", head).stdout
    tamper(rig, "UPDATE item SET holder = 'qa@shop'")
    said = rig.cli("audit", "verify", code=4).stdout
    assert f"row {id} has holder 'qa@shop'" in said and "rigctl audit rebuild" in said
    assert rig.cli_json("audit", "verify", code=4)["problems"][0]["id"] == id
    assert "Restored 1 record." in rig.cli("audit", "rebuild").stdout


def test_a_long_audit_shows_its_progress_on_a_terminal(rig, monkeypatch):
    busy_day(rig)
    seen = threading.Event()
    monkeypatch.setattr(contents, "are_intact", lambda *_: asyncio.to_thread(seen.wait, 60))
    screen, terminal = pty.openpty()
    audit, shown = rig.spawn("audit", "verify", stderr=terminal, env={"TERM": "xterm"}), b""
    os.close(terminal)
    while b"Checking artifacts" not in shown:
        shown += os.read(screen, 4096)
    seen.set()
    assert "Verified" in audit.communicate(timeout=60)[0]
    assert rig.dev.audit.progress().step is None
    os.close(screen)


def test_the_documented_format_is_enough_to_check_the_chain(rig):
    done, _ = busy_day(rig)
    rig.dev.queue.update(rig.claimed(), note='Ünïcode, "quotes", \t\x7f\x1b\u2028 and 🙂')
    rig.human.audit.redact(done)
    scope = {"hashlib": hashlib, "json": json}
    exec(docs.blocks("docs/audit.md", "python")[0], scope)
    assert scope["check"](rig.sql("SELECT * FROM event ORDER BY seq")) == sound(rig).head


def test_the_page_on_audits_runs(fresh, tmp_path):
    assert "1 redaction" in docs.run_page(fresh, "docs/audit.md", tmp_path)
