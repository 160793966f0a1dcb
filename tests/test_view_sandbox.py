"""What a custom view cannot do, on either engine."""

import os
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from rigctl import RigError
from rigd.store.sandbox import base
from tests.support.postgres import PASSWORD, settings_for
from tests.support.rig import ClockedRig, refused, until
from tests.support.views import ADMIN, add_admin, allow_custom_views, select, views  # noqa: F401

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
ENDLESS = f"{COUNTING} SELECT count(*) FROM n, seats"
on_sqlite = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("engine", ["postgres"], indirect=True)
with_views = pytest.mark.usefixtures("views")


def not_registered(rig, sql):
    """Expect the database to refuse a definition. Returns why."""
    with refused("invalid_sql") as caught:
        rig.dev.view.register(name="bad", definition=sql)
    return caught.value.message


def tables(rig):
    if rig.service.store.engine.dialect == "sqlite":
        return [name for (name,) in rig.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return [
        name for (name,) in rig.sql("SELECT tablename FROM pg_tables WHERE schemaname='public'")
    ]


@with_views
def test_broken_sql_is_refused_with_the_databases_explanation_and_replaces_nothing(rig):
    select(rig, "SELECT 1 AS n")
    for sql, culprit in (
        ("SELEC 1", "SELEC"),
        ("SELECT sumary FROM items", "sumary"),
        ('SELECT "sumary" FROM items', "sumary"),
        ("SELECT * FROM itmes", "itmes"),
        ("SELECT nonesuch(id) FROM items", "nonesuch"),
        ("-- nothing", ""),
    ):
        with refused("invalid_sql") as caught:
            select(rig, sql)
        assert culprit in caught.value.message
    assert rig.view("mine") == [{"n": 1}]


@with_views
def test_a_view_cannot_write(rig, tmp_path):
    id = rig.create()
    file = tmp_path / "made.db"
    for sql in (
        "DELETE FROM item RETURNING id",
        "UPDATE items SET body = 'x' RETURNING id",
        "WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM item",
        "SELECT 1; COMMIT; DELETE FROM item",
        "SELECT 1) AS found; DELETE FROM item; SELECT * FROM (SELECT 1",
        "SELECT * INTO copy FROM items",
        "SELECT id FROM items FOR UPDATE",
        "CREATE TEMP TABLE t AS SELECT 1",
        "PRAGMA query_only = off",
        "BEGIN IMMEDIATE",
        "LOCK TABLE items",
        "EXPLAIN SELECT * FROM items",
        f"ATTACH '{file}' AS other",
        f"VACUUM INTO '{file}'",
        f"COPY items TO '{file}'",
    ):
        not_registered(rig, sql)
    assert rig.item(id).body == "Do the thing"
    assert not file.exists()


@with_views
def test_no_table_can_be_read_but_through_the_relations(rig):
    assert {"token", "reply", "event"} <= set(tables(rig))
    everything = " ".join(not_registered(rig, f"SELECT count(*) FROM {t}") for t in tables(rig))
    assert all(table in everything for table in tables(rig))
    for sql in (
        "SELECT salt FROM event",
        "SELECT salt FROM transitions",
        'SELECT digest FROM "TOKEN"',
        "SELECT digest FROM main.token",
        "SELECT digest FROM public.token",
        "WITH items AS (SELECT body FROM reply) SELECT * FROM items",
        "SELECT (SELECT max(digest) FROM token) FROM seats",
        "SELECT digest FROM (SELECT '' AS digest) AS a FULL JOIN token USING (digest)",
        "SELECT 1 FROM (SELECT 'guess' AS digest) AS a NATURAL JOIN token",
    ):
        not_registered(rig, sql)
    for relation in base.RELATIONS:
        assert select(rig, f"SELECT count(*) AS n FROM {relation}").columns == ["n"]


@with_views
def test_a_tokens_digest_is_in_no_relation(rig):
    rig.create()
    rig.human.token.issue(seat="dev@shop", scope="work")
    [(digest,)] = rig.sql("SELECT digest FROM token")
    [(salt,)] = rig.sql("SELECT salt FROM event WHERE noun = 'item'")
    seen = str([select(rig, f"SELECT * FROM {relation}").rows for relation in base.RELATIONS])
    assert "Do the thing" in seen
    assert digest not in seen
    assert salt not in seen


@with_views
def test_a_view_cannot_read_files_or_the_databases_own_workings(rig):
    for sql in (
        f"SELECT readfile('{rig.home.config}')",
        f"SELECT pg_read_file('{rig.home.config}')",
        f"SELECT load_extension('{rig.home.config}')",
        "SELECT fts3_tokenizer('simple')",
        "SELECT * FROM pragma_database_list",
        "SELECT sql FROM sqlite_master",
        "SELECT * FROM sqlite_stmt",
        "SELECT * FROM dbstat",
        "SELECT rolpassword FROM pg_authid",
    ):
        not_registered(rig, sql)


@with_views
def test_the_row_cap_holds_whatever_the_text_says(rig):
    for ending in ("", "WHERE 'no limit 5' <> ''", "LIMIT 50000", "-- limit 1", "; /* limit */"):
        found = select(rig, f"{COUNTING} SELECT i FROM n {ending}", limit=7)
        assert ([row["i"] for row in found.rows], found.truncated) == (list(range(1, 8)), True)
    found = select(rig, f"{COUNTING} SELECT i FROM n LIMIT 3", limit=3)
    assert (len(found.rows), found.truncated) == (3, False)


@with_views
def test_the_byte_cap_holds_for_one_huge_value_and_for_many_large_ones(rig):
    rig.create(body="x" * 1_000_000)
    huge = "SELECT " + " || ".join(["body"] * 12) + " FROM items"
    for sql in (huge, f"{COUNTING} SELECT (SELECT body FROM items) FROM n LIMIT 12"):
        with refused("too_large"):
            select(rig, sql)
    assert len(select(rig, "SELECT body FROM items").rows[0]["body"]) == 1_000_000


@with_views
def test_an_endless_view_is_stopped_and_writes_carry_on_meanwhile(rig):
    rig.dev.view.register(name="endless", definition=ENDLESS)
    with ThreadPoolExecutor() as pool:
        running, done = pool.submit(rig.dev.view.show, "endless"), 0
        while not running.done():
            rig.dev.queue.complete(rig.claimed())
            assert rig.view("held") == []
            done += 1
    assert running.exception().code == "view_timeout"
    assert done > 5
    assert select(rig, "SELECT 1 AS n").rows == [{"n": 1}]


@on_sqlite
def test_one_slow_function_call_is_stopped_too(rig, monkeypatch):
    monkeypatch.setattr(base, "SECONDS", 0.3)
    with refused("view_timeout"):
        select(rig, "SELECT instr(hex(zeroblob(3000000)), hex(zeroblob(1500000)) || 'x')")


@on_sqlite
def test_a_view_cannot_exhaust_memory(rig, monkeypatch):
    monkeypatch.setattr(base, "MEMORY_BYTES", 16 << 20)
    with refused("too_large") as caught:
        select(rig, f"{COUNTING} SELECT zeroblob(100000) || i AS b FROM n ORDER BY b")
    assert "memory" in caught.value.message


@on_sqlite
def test_sqlites_json_functions_and_odd_values_work(rig):
    rig.create(tags=["ui", "cart"])
    sql = "SELECT value, x'00ff' AS b, CAST(x'ff' AS TEXT) AS t, 1e999 AS f"
    sql += " FROM items, json_each(tags)"
    first, second = select(rig, sql).rows
    assert (first, second["value"]) == (
        {"value": "ui", "b": "\\x00ff", "t": "�", "f": "inf"},
        "cart",
    )


def children(pid):
    found = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in found for child in path.read_text().split()]


@on_sqlite
@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="it reads /proc")
def test_a_views_process_ends_with_its_caller_and_by_itself_if_the_daemon_dies(live):
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    live.dev.view.register(name="endless", definition=ENDLESS)
    for daemon_dies in (False, True):
        with live.spawn("view", "show", "endless", env={"RIG_AUTOSTART": "0"}) as caller:
            [child] = until(lambda: children(live.pid))
            if daemon_dies:
                live.kill()
            caller.kill()
        until(lambda child=child: not is_running(child))
    live.create()
    live.stop()
    with closing(sqlite3.connect(live.home.database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@on_postgres
@with_views
def test_a_view_cannot_take_locks_change_settings_or_signal_sessions(rig):
    for sql in (
        "SELECT pg_advisory_lock(1)",
        'SELECT pg_catalog."pg_advisory_xact_lock"(1)',
        'SELECT U&"pg\\005fadvisory\\005flock"(1)',
        "SELECT SET_CONFIG('role', 'rig', false)",
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "SELECT pg_notify('rigd', 'x')",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT lo_create(0)",
        "SELECT rigd_run_view('SELECT pg_advisory' || '_lock(1)::text', NULL)",
    ):
        not_registered(rig, sql)
    sql = "SELECT ARRAY[1, 2] AS a, '1'::int AS n, $$:x$$ AS s, random() < 2 AS system"
    assert select(rig, sql).rows == [{"a": "[1,2]", "n": 1, "s": ":x", "system": 1}]


@on_postgres
@with_views
def test_an_error_that_quotes_a_huge_value_is_cut_before_it_leaves_the_server(rig, postgres):
    log = postgres.folder / "log"  # which gets each error as the daemon does
    before = log.stat().st_size
    message = not_registered(rig, "SELECT CAST(repeat('x', 5000000) AS integer)")
    assert "invalid input syntax" in message
    assert log.stat().st_size - before < 10_000


@on_postgres
def test_custom_sql_is_refused_until_its_login_is_set_up(rig, postgres, tmp_path):
    with refused("views_not_set_up") as caught:
        select(rig, "SELECT 1")
    assert "rigctl view setup-login" in caught.value.hint
    assert rig.view("held") == []
    with refused("human_required"):
        rig.dev.view.setup_login()
    with refused("denied") as caught:  # the daemon's own user may not create roles
        rig.human.view.setup_login()
    assert "--admin-user" in caught.value.hint
    add_admin(postgres)
    with refused("unavailable"):
        rig.human.view.setup_login(admin_user="keeper", admin_password="wrong")

    rig.configure("# my own comment\n")
    command = "view", "setup-login", "--as", "human", "--admin-user", "keeper"
    secret = ADMIN["admin_password"] + "\n"
    printed = [
        rig.cli(*command, "--admin-password-file", "-", input=secret).stdout for _ in range(2)
    ]
    assert printed[0] == printed[1]
    assert select(rig, "SELECT 1 AS n").rows == [{"n": 1}]
    rig.restart()
    assert rig.view("mine") == [{"n": 1}]
    saved = Path(rig.home.config).read_text()
    assert "# my own comment" in saved
    assert ADMIN["admin_password"] not in saved
    assert rig.service.config.views_database_url.split(":")[2][:20] not in printed[0]
    assert stat.S_IMODE(os.stat(rig.home.config).st_mode) == 0o600


@on_postgres
def test_a_login_that_can_do_more_or_nothing_is_refused_without_its_password(rig, database_url):
    for url in (database_url, database_url.replace("//rig:", "//nobody:"), f"rig:{PASSWORD}@db"):
        rig.restart(f'views_database_url = "{url}"')
        with pytest.raises(RigError) as caught:
            select(rig, "SELECT * FROM token")
        assert caught.value.code == "views_not_set_up"
        assert PASSWORD not in str(caught.value.as_json())


def test_a_store_in_a_schema_of_its_own_can_have_views(tmp_path, postgres, database_url):
    postgres.sql("CREATE SCHEMA rig AUTHORIZATION rig", database_url)
    with closing(ClockedRig(tmp_path / "home", settings_for(database_url))) as rig:
        rig.start()
        rig.human.seat.add(["dev@shop"])
        allow_custom_views(rig, postgres)
        assert select(rig, "SELECT count(*) AS n FROM seats").rows == [{"n": 2}]


def test_sqlite_needs_no_login(fresh):
    assert "need no login" in fresh.cli("view", "setup-login", "--as", "human").stdout
