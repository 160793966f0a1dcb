"""Intake and views with two daemons on one PostgreSQL store."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import pytest

from rigd.domain.stream import TOPIC
from rigd.queries import triggers
from tests.support.rig import ClockedRig, refused, until
from tests.support.views import allow_custom_views

pytestmark = pytest.mark.parametrize("engine", ["postgres"], indirect=True)


@pytest.fixture
def other(rig, engine, tmp_path):
    with closing(ClockedRig(tmp_path / "other", engine)) as other:
        other.clock = rig.clock
        other.start()
        yield other


def test_a_watcher_of_one_daemon_gets_what_is_emitted_through_both(rig, other):
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(list, islice(other.qa.stream.watch(), 20))
        until(lambda: other.listeners(TOPIC))
        ids = [daemon.dev.stream.emit(body="Seen").item.id for daemon in [other, rig] * 10]
        assert [entry.id for entry in seen.result(30)] == ids


def test_a_lease_that_is_reclaimed_through_one_daemon_is_lost_on_the_other(rig, other):
    id = rig.dev.stream.emit(body="Seen").item.id
    rig.lead.project.lease_acquire()
    other.human.project.reclaim_classifier()
    with refused("claim_lost"):
        rig.lead.project.classify(id, destination="dev")


def run_everywhere(*daemons):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda d: d.on_loop(triggers.evaluate(d.service, "view:all")), daemons))


def test_a_view_that_both_daemons_run_tells_of_each_id_once(rig, other, postgres):
    for daemon in (rig, other):
        allow_custom_views(daemon, postgres)
    rig.lead.view.register(name="all", definition="SELECT id FROM items", notify="qa")
    for daemon in (rig, other, rig):
        id = daemon.create()
        run_everywhere(rig, other)
        [notice] = rig.read_notices("qa@shop")
        assert f"has 1 new ({id[-8:]})" in notice.text


def test_a_daemon_without_a_login_says_so_once_and_the_other_carries_on(rig, other, postgres):
    allow_custom_views(rig, postgres)
    rig.lead.view.register(name="all", definition="SELECT id FROM items", notify="qa")
    assert "views_not_set_up" in rig.qa.notice.wait(timeout=30).items[0].text
    rig.read_notices("qa@shop")
    for _ in range(2):
        rig.create()
        run_everywhere(rig, other)
        assert [notice.kind for notice in rig.read_notices("qa@shop")] == ["view"]
