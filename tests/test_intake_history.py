"""Intake and views in the log: they can be verified, rebuilt and redacted like rows."""

import pytest

from rigd.store.sandbox.base import RELATIONS
from tests.support.tamper import sound, tamper
from tests.support.views import select, views  # noqa: F401

pytestmark = pytest.mark.usefixtures("views")

SECRET = "the password is correct-horse-battery"


def everything(rig, relations=RELATIONS):
    return [select(rig, f"SELECT * FROM {name} ORDER BY 1").rows for name in relations]


def test_history_rebuilds_the_stream_the_lease_mailboxes_and_views(rig):
    ids = [rig.dev.stream.emit(body=f"Seen {n}", hint_tags=["ui"]).item.id for n in range(4)]
    rig.qa.project.lease_acquire(ttl="1m")
    rig.advance("2m")
    rig.lead.project.lease_acquire(ttl="1d")
    for id in ids[:2]:
        rig.lead.project.classify(id, destination="dev", dedupe_key="same", confidence="high")
    rig.dev.stream.archive(ids[2])
    offers = [rig.lead.queue.inbox_drop("qa", body=f"Offer {n}").entry.id for n in range(3)]
    rig.qa.queue.inbox_absorb(offers[0])
    rig.qa.queue.inbox_deny(offers[1], reason="Busy")
    rig.advance("2h")
    for name in ("kept", "gone"):
        rig.dev.view.register(name=name, definition="SELECT id FROM stream", notify="qa")
    rig.dev.view.remove("gone")
    before = everything(rig, ("stream", "mail"))
    sound(rig)

    rig.stop()
    tamper(
        rig, *(f"DELETE FROM {t}" for t in ("observation", "message", "classifier", "custom_view"))
    )
    rig.start()
    assert rig.human.audit.rebuild().restored == 10
    sound(rig)
    assert everything(rig, ("stream", "mail")) == before
    assert len(rig.view("kept")) == 4
    assert rig.lead.project.lease_heartbeat().lease.attempt == 2
    rig.advance("1h")
    assert [n for n in rig.read_notices("lead@shop") if offers[0][-8:] in n.text] == []
    assert rig.qa.queue.inbox_absorb(offers[2]).item


def routed(rig):
    id = rig.dev.stream.emit(body=SECRET, hint_destination="qa", interrupt=True).item.id
    rig.lead.project.classify(id, action="create")
    return rig.lead.project.classify(id, action="create").item.id


def deduplicated(rig):
    for body in ("Login fails", SECRET):
        id = rig.dev.stream.emit(body=body).item.id
        rig.lead.project.classify(id, destination="qa", dedupe_key="login")
    return id


def absorbed(rig):
    return rig.qa.queue.inbox_absorb(rig.dev.queue.inbox_drop("qa", body=SECRET).entry.id).item.id


def denied(rig):
    id = rig.dev.queue.inbox_drop("qa", body=SECRET).entry.id
    return rig.qa.queue.inbox_deny(id, reason="Never send that").entry.id


@pytest.mark.parametrize("leak", [routed, deduplicated, absorbed, denied])
def test_a_redaction_reaches_each_copy_that_intake_made(rig, leak):
    def stored():
        tables = "observation", "message", "item", "event", "notice", "reply"
        return str([rig.sql(f"SELECT * FROM {table}") for table in tables])

    rig.lead.project.lease_acquire()
    id = leak(rig)
    list(rig.dev.stream.watch(timeout=0))
    assert "correct-horse" in stored()
    rig.human.audit.redact(id)
    assert "correct-horse" not in stored() + str(list(rig.dev.stream.watch(timeout=0)))
    assert "correct-horse" not in str(everything(rig))
    sound(rig)
