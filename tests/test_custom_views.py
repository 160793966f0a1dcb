"""Custom views: registering, running, printing, watching and notifying."""

import csv
import io
import json
import re

import pytest

from rigd.queries import triggers
from rigd.queries.views import built_in
from tests.support.rig import refused, until
from tests.support.views import select, views  # noqa: F401

pytestmark = pytest.mark.usefixtures("views")

URGENT = "SELECT id FROM items WHERE closed_at IS NULL AND priority = 'urgent' AND rig = :rig"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(triggers, "LONGEST_REST", 0.05)


def test_a_view_is_listed_run_read_back_and_removed(rig):
    id = rig.create()
    sql = "-- My open rows.\nSELECT id, created_at, :seat AS me FROM items WHERE rig = :rig;\n"
    rig.dev.view.register(name="Mine", definition=sql)
    rig.restart()
    [view] = [view for view in rig.qa.view.list().items if not view.builtin]
    assert (view.name, view.description, view.author) == ("mine", "My open rows.", "dev@shop")
    [row] = rig.qa.view.show("MINE").rows
    created_at = rig.cli_json("queue", "show", id)["item"]["created_at"]
    assert row == {"id": id, "created_at": created_at, "me": "qa@shop"}
    assert rig.cli("view", "definition", "mine").stdout == sql
    with refused("not_found") as caught:
        rig.dev.view.show("mien")
    assert caught.value.hint == "rigctl view show mine"
    rig.dev.view.remove("mine")
    with refused("not_found"):
        rig.dev.view.show("mine")


def test_the_list_of_views_pages_through_both_kinds(rig):
    select(rig, "SELECT 1 AS one")
    names, cursor = [], None
    while not names or cursor:
        page = rig.dev.view.list(limit=3, cursor=cursor)
        names, cursor = names + [view.name for view in page.items], page.next_cursor
    assert names == sorted([*built_in(), "mine"])


def test_only_its_author_or_a_person_changes_a_view_and_nobody_a_built_in(rig):
    select(rig, "SELECT 1 AS n")
    for client in (rig.qa, rig.client()):
        with refused("denied"):
            client.view.register(name="mine", definition="SELECT 2 AS n")
        with refused("denied"):
            client.view.remove("mine")
    rig.human.view.register(name="mine", definition="SELECT 3 AS n")
    assert rig.view("mine") == [{"n": 3}]
    assert select(rig, "SELECT 4 AS n").rows == [{"n": 4}]
    with refused("view_exists"):
        rig.human.view.register(name="Held", definition="SELECT 1")
    with refused("invalid"):
        rig.human.view.register(name="../up", definition="SELECT 1")


def test_every_built_in_view_gives_the_same_as_a_custom_one(rig):
    rig.create(priority="critical")
    rig.dev.queue.complete(rig.claimed())
    rig.dev.queue.fail(rig.claimed(), error="No luck")
    rig.dev.queue.block(rig.claimed(), on="human", summary="Ship?", evidence_ref="pr/1")
    rig.claimed()
    rig.lead.pool.init("crew", items=["one"])
    rig.lead.pool.budget_add("crew", usd="1.25", tokens=10)
    rig.advance("20m")
    for name, sql in built_in().items():
        expected, found = rig.dev.view.show(name), select(rig, sql)
        assert expected.rows, name
        assert (found.columns, found.rows) == (expected.columns, expected.rows), name


def test_parameters_have_defaults_compare_as_written_and_are_never_sql(rig):
    sql = "SELECT :word AS word, ':word' AS plain, count(*) AS n FROM items /* :no */"
    sql += " HAVING count(*) + 0 >= :least"
    view = rig.dev.view.register(name="v", definition=sql, param=["least=0"]).view
    assert view.params == {"word": None, "least": "0"}

    def show(*param):
        return rig.dev.view.show("v", param=list(param)).rows

    for word in ("'); DELETE FROM item; --", "a=b %s $1", "007", ""):
        assert show(f"word={word}") == [{"word": word, "plain": ":word", "n": 0}]
    assert show("word=x", "least=1") == []
    assert show("word=1.5", "least=-0.5")[0]["word"] == 1.5
    for param, named in (([], ":word"), (["wrod=x"], ":wrod"), (["word"], "word")):
        with refused("invalid") as caught:
            show(*param)
        assert named in caught.value.message
    with refused("invalid"):
        show("word=x", "seat=human@host")


def test_odd_results_lose_nothing(rig):
    rig.create()
    found = select(
        rig,
        "SELECT 1 AS a, 2 AS a, 3 AS a_2, NULL AS gap, 1 = 1 AS yes, avg(created_at) AS mean_at, "
        '900000000000000000 AS far_at, sum(rank) AS total, \'100%\' AS "a ""b""" FROM items',
    )
    mean_at = found.rows[0]["mean_at"]
    assert mean_at.endswith("Z")
    assert found.columns == ["a", "a_3", "a_2", "gap", "yes", "mean_at", "far_at", "total", 'a "b"']
    expected = [1, 2, 3, None, 1, mean_at, 900000000000000000, 2, "100%"]
    assert json.dumps(list(found.rows[0].values())) == json.dumps(expected)


def test_csv_cells_that_a_spreadsheet_would_run_stay_text(rig):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", " =1+1", "＝1+1"]
    plain = ['say "hi", twice\nand again', "a;=1+1", "1-1"]
    for body in formulas + plain:
        rig.create(body=body)
    select(rig, 'SELECT body AS "=head", -1 AS n FROM items ORDER BY no')
    printed = rig.cli("view", "show", "mine", "--format", "csv").stdout
    header, *rows = csv.reader(io.StringIO(printed), quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=head", "n"]
    assert rows == [[f"'{body}", -1] for body in formulas] + [[body, -1] for body in plain]
    cut = rig.cli("view", "show", "mine", "--format", "csv", "--limit", 2)
    assert (len(cut.stdout.splitlines()), cut.stderr) == (3, "There is more: raise --limit.\n")


def test_a_definition_saved_by_a_windows_editor_works(rig, tmp_path):
    path = tmp_path / "view.sql"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes("\r\n-- Señal\r\nSELECT 'ñ' AS n ;\r\n-- end\r\n".encode(encoding))
        registered = rig.cli_json("view", "register", "--name", "v", "--definition-file", path)
        assert registered["view"]["description"] == "Señal"
        assert rig.view("v") == [{"n": "ñ"}]


def test_watching_prints_a_view_again_only_when_it_changes(rig):
    rig.dev.view.register(name="hot", definition=URGENT)
    arguments = "view", "show", "hot", "--watch", "--format", "json", "--as", "qa"
    with rig.spawn(*arguments) as watch:
        try:
            assert json.loads(watch.stdout.readline())["rows"] == []
            rig.create()
            rig.restart()
            id = rig.create(priority="urgent")
            assert json.loads(watch.stdout.readline())["rows"] == [{"id": id}]
        finally:
            watch.kill()
    assert [result.rows for result in rig.qa.view.watch("hot", timeout=0)] == [[{"id": id}]]


def news(rig, seat="qa@shop"):
    """What a seat has been told, once every view has been run over the latest changes."""
    for view in rig.qa.view.list().items:
        if view.notify:
            rig.on_loop(triggers.evaluate(rig.service, f"view:{view.name}"))
    return [notice.text for notice in rig.read_notices(seat)]


def test_a_new_id_wakes_the_seat_and_what_was_there_already_does_not(rig):
    rig.create(priority="urgent")
    rig.lead.view.register(name="hot", definition=URGENT, notify="qa")
    rig.create()
    assert news(rig) == []
    id = rig.create(priority="urgent")
    [notice] = rig.qa.notice.wait(timeout=30).items
    assert notice.text == f"The view hot has 1 new ({id[-8:]}). Next: rigctl view show hot"
    assert news(rig) == [notice.text]
    rig.restart()
    rig.lead.view.register(name="hot", definition=URGENT, notify="qa")
    rig.dev.queue.complete(id)
    assert news(rig) == []
    rig.create(priority="urgent")
    assert rig.qa.notice.wait(timeout=30).items


def test_a_burst_is_one_notice_and_a_removed_view_wakes_nobody(rig):
    rig.lead.view.register(name="hot", definition=URGENT, notify="qa")
    for _ in range(2):
        for _ in range(10):
            rig.create(priority="urgent")
        until(lambda: rig.qa.notice.list().items)
    [text] = news(rig)
    assert re.match(r"The view hot has 20 new \(.*…\)", text)
    rig.lead.view.remove("hot")
    until(lambda: not rig.listeners("events"))
    rig.create(priority="urgent")
    assert news(rig) == []


def test_time_alone_can_bring_a_new_id_and_one_that_returns_is_new_again(rig):
    rig.restart('pulse = "100ms"')
    id = rig.create()
    stale = "SELECT id FROM items WHERE updated_at < :now - :minutes * 60000"
    rig.lead.view.register(name="stale", definition=stale, notify="qa", param=["minutes=5"])
    for _ in range(2):
        assert news(rig) == []
        rig.clock.ms += 6 * 60_000
        assert id[-8:] in rig.qa.notice.wait(timeout=30).items[0].text
        rig.read_notices("qa@shop")
        rig.dev.queue.update(id, note="Still on it")


def test_a_notice_holds_no_copy_of_free_text(rig):
    rig.lead.view.register(name="v", definition="SELECT body AS id FROM items", notify="qa")
    rig.create(body="hunter2")
    assert news(rig) == ["The view v has 1 new. Next: rigctl view show v"]
    assert "hunter2" not in str(rig.sql("SELECT * FROM custom_view"))


def test_a_view_that_could_never_notify_is_refused(rig):
    many = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id FROM n"
    for code, sql, seat in (
        ("invalid", "SELECT summary FROM items", "qa"),
        ("invalid", "SELECT id FROM items WHERE tier = :tier", "qa"),
        ("unknown_seat", URGENT, "qaa"),
        ("too_large", many, "qa"),
    ):
        with refused(code):
            rig.lead.view.register(name="v", definition=sql, notify=seat)
    assert all(view.builtin for view in rig.lead.view.list().items)


def test_a_trigger_that_starts_to_fail_says_so_once(rig):
    grows = (
        "WITH RECURSIVE n(id) AS (SELECT 1 FROM items UNION ALL SELECT id + 1 FROM n) "
        "SELECT id FROM n"
    )
    rig.lead.view.register(name="v", definition=grows, notify="qa")
    rig.create()
    [text] = news(rig, "lead@shop")
    assert text.startswith("The view v fails (too_large)")
    rig.create()
    assert (news(rig, "lead@shop"), news(rig)) == ([], [text])
