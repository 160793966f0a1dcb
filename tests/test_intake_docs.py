"""The pages on intake and views say what is so."""

import re
import sys

import pytest

from rigd.queries.views import built_in
from rigd.store.sandbox.base import RELATIONS
from tests.support.docs import ROOT, blocks, run, run_page
from tests.support.views import select, views  # noqa: F401

VIEWS = (ROOT / "docs/views.md").read_text("utf-8")


def first_cells(text):
    """The names in code within the first column of the tables of some text."""
    cells = [line.split("|")[1] for line in text.splitlines() if line.startswith("|")]
    return sorted(re.findall("`([^`]+)`", " ".join(cells)))


def test_the_intake_page_runs(fresh, tmp_path):
    printed = run_page(fresh, "docs/intake.md", tmp_path)
    assert "is a duplicate; noted on qitem-" in printed
    assert "denied: The runner is not ready" in printed
    rows = fresh.human.queue.list().items
    assert [(row.source, row.destination, row.priority) for row in rows] == [
        ("triage@shop", "dev@shop", "urgent"),
        ("dev@shop", "qa@shop", "urgent"),
    ]
    states = [entry.state for entry in fresh.dev.queue.outbox_list().items]
    assert states == ["recorded", "denied", "read", "absorbed"]
    fresh.dev.stream.emit(body="Not yet classified")
    [program] = blocks("docs/intake.md", "python")
    printed = run(fresh, [sys.executable, "-c", program], tmp_path)
    assert re.fullmatch(r"\d+ Not yet classified\nresume with \d+\n", printed)


def test_every_built_in_view_is_in_the_table():
    section = VIEWS.partition("## Built-in views")[2].partition("\n## ")[0]
    assert first_cells(section) == sorted(built_in())


@pytest.mark.usefixtures("views")
def test_the_documented_relations_and_columns_are_those_that_a_view_can_read(rig):
    sections = VIEWS.partition("\n## Stable relations")[2].split("\n### ")[1:]
    documented = {section.split("`")[1]: first_cells(section) for section in sections}
    assert documented == {
        name: sorted(select(rig, f"SELECT * FROM {name}").columns) for name in RELATIONS
    }


def a_days_work(rig):
    def after(minutes, client, id):
        rig.advance(f"{minutes}m")
        return client.queue.claim(id).item.id

    id = rig.create()
    for minutes in (10, 30):  # the first review sends it back
        id = rig.dev.queue.handoff(after(minutes, rig.dev, id), to="qa").created.id
        after(4, rig.qa, id)
        if minutes == 10:
            id = rig.qa.queue.handoff(id, to="dev").created.id
    rig.qa.queue.complete(id)

    asked = rig.claimed()
    rig.dev.queue.block(asked, on="human", summary="Ship it?", evidence_ref="pr/7")
    rig.advance("12m")
    rig.human.queue.resolve(asked, decision="Yes")

    rig.lead.project.lease_acquire()
    for client, key in ((rig.dev, "slow"), (rig.qa, "slow"), (rig.qa, "slow"), (rig.qa, "once")):
        id = client.stream.emit(body="Something").item.id
        rig.lead.project.classify(id, destination="dev", dedupe_key=key)
    offers = [rig.lead.queue.inbox_drop("qa", body="Please look").entry.id for _ in range(2)]
    rig.qa.queue.claim(rig.qa.queue.inbox_absorb(offers[0]).item.id)
    rig.qa.queue.inbox_deny(offers[1], reason="Busy")


@pytest.mark.usefixtures("views")
def test_the_views_page_runs_and_its_examples_give_the_right_answers(rig, tmp_path):
    def rows(name, *columns, param=None):
        found = rig.lead.view.show(name, param=param).rows
        return [tuple(row[column] for column in columns or row) for row in found]

    a_days_work(rig)
    rig.restart('pulse = "1s"')
    run_page(rig, "docs/views.md", tmp_path)
    assert rows("cycle-time") == [("dev@shop", 2, 20, 30), ("qa@shop", 2, 4, 4)]
    assert rows("rework", param=["reviewer=qa"]) == [("dev@shop", "qa@shop", 2, 1)]
    assert rows("decision-time", "person", "minutes") == [("human@host", 12)]
    assert rows("recurring", "problem", "sightings", "seats") == [("slow", 3, 2)]
    assert rows("my-offers", "state", "reason") == [("denied", "Busy"), ("in-progress", None)]

    late = rig.create(priority="urgent")
    assert rows("stale-urgent") == []
    rig.read_notices("human@host")
    rig.clock.ms += 31 * 60_000
    [notice] = rig.human.notice.wait(timeout=30).items
    assert f"stale-urgent has 1 new ({late[-8:]})" in notice.text
