"""One daemon on PostgreSQL: choosing it, its SQL, and a database that misbehaves."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from rigd.domain import notices
from rigd.store.postgres import session, writes
from tests.bench import load
from tests.support.postgres import PASSWORD, free_port, settings_for
from tests.support.rig import ClockedRig, refused, until


def start_error(rig, url, code=6):
    """Why a daemon would not start on this URL. Its password must appear nowhere."""
    done = rig.cli("--json", "queue", "list", env={"RIG_DATABASE_URL": url}, code=code)
    assert "hunter2" not in done.stdout + done.stderr + Path(rig.home.log).read_text()
    assert '"items"' not in done.stdout
    return done.stdout


def test_the_environment_outranks_the_config_and_the_password_stays_hidden(fresh, database_url):
    fresh.configure(settings_for("postgresql://nobody@127.0.0.1:1/none"))
    status = fresh.cli_json("daemon", "start", env={"RIG_DATABASE_URL": database_url})
    assert status["daemon"]["store"] == database_url.replace(f":{PASSWORD}", "")
    fresh.human.seat.add(["dev@shop"])
    assert PASSWORD not in fresh.cli("export", "--as", "human").stdout
    files = [path for path in Path(fresh.home.path).iterdir() if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert not os.path.exists(fresh.home.database)


def test_the_daemons_children_do_not_inherit_the_url(tmp_path, database_url, monkeypatch):
    monkeypatch.setenv("RIG_DATABASE_URL", database_url)
    with closing(ClockedRig(tmp_path / "home")) as rig:
        rig.start()
        assert rig.service.store.engine.dialect == "postgres"
        assert PASSWORD not in subprocess.check_output("env", text=True)


def test_a_forgotten_url_does_not_start_an_empty_store(fresh, database_url):
    fresh.cli("seat", "add", "dev@shop", env={"RIG_DATABASE_URL": database_url})
    fresh.stop()
    assert "last used postgresql://rig@" in fresh.cli("queue", "list", code=6).stderr
    os.unlink(fresh.home.file("last-database"))
    assert fresh.cli_json("daemon", "start")["daemon"]["store"] == fresh.home.database


def test_sqlite_does_not_import_psycopg():
    code = (
        "import sys, rigd.server.daemon as d\n"
        "[d.modules_of(package) for package in (*d.PARTS, 'rigd.server')]\n"
        "assert 'psycopg' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_database_that_is_down_or_refuses_the_login_is_unavailable(fresh, postgres, database_url):
    for url, says in {
        database_url.replace(f":{postgres.port}/", f":{free_port()}/"): "Connection refused",
        database_url.replace(PASSWORD, "hunter2-wrong"): "password authentication failed",
        f"{database_url}x": "does not exist",
    }.items():
        error = start_error(fresh, url)
        assert '"unavailable"' in error and says in error


@pytest.mark.parametrize(
    "url",
    [
        "mysql://rig:hunter2@127.0.0.1/x",
        "postgresql://rig:a@hunter2@127.0.0.1/x",
        "postgresql://rig:1/hunter2@127.0.0.1/x",
        "postgresql://rig:hunter2%zz@127.0.0.1/x",
        "postgresql://rig:hunter2/x",
        "postgresql://127.0.0.1/x?hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(fresh, url):
    assert "bad_config" in start_error(fresh, url, code=1)


def test_an_unsuitable_database_is_refused(fresh, postgres, database_url):
    with postgres.database("ENCODING LATIN1 TEMPLATE template0") as url:
        assert "LATIN1, not UTF8" in start_error(fresh, url)
    postgres.sql("CREATE TABLE event (id int)", database_url)
    assert "a database of its own" in start_error(fresh, database_url)
    assert postgres.sql("SELECT to_regclass('head')", database_url) == [(None,)]
    postgres.sql("CREATE VIEW store_format AS SELECT 99 AS version", database_url)
    postgres.sql("GRANT SELECT ON store_format TO rig", database_url)
    assert "store_too_new" in start_error(fresh, database_url)


def test_commits_stay_synchronous_whatever_the_default(postgres, database_url, proxied):
    name = database_url.rpartition("/")[2]
    postgres.sql(f"ALTER DATABASE {name} SET synchronous_commit = off")
    proxied.restart()
    assert proxied.write(lambda tx: tx.rows("SHOW synchronous_commit")) == [("on",)]


def test_history_is_append_only_even_for_a_superuser(postgres, database_url, proxied):
    proxied.dev.queue.complete(proxied.claimed())
    for statement in (
        "DELETE FROM event",
        "TRUNCATE event",
        "UPDATE event SET actor = 'qa@shop'",
        "UPDATE item SET state = 'failed'",
    ):
        with pytest.raises(psycopg.IntegrityError, match=r"append-only|stays closed"):
            postgres.sql(statement, database_url)


def test_sql_means_the_same_on_both_engines(rig):
    among = "IN (SELECT value FROM each(:all))"
    for sql, params, expected in [
        (
            "SELECT :a IS NULL, ':a', :b || '%' -- it's :c",
            {"a": None, "b": "\\'"},
            (1, ":a", "\\'%"),
        ),
        ("SELECT sum(seq), CAST(:n AS INTEGER) FROM head", {"n": 2**40}, (4, 2**40)),
        ("SELECT substr('abc', :n), :yes + 1", {"n": 2, "yes": True}, ("bc", 2)),
        (f"SELECT count(*) FROM event WHERE seq {among}", {"all": []}, (0,)),
        (f"SELECT count(*) FROM event WHERE seq NOT {among}", {"all": [1, 2**40]}, (3,)),
        ("SELECT min(value), count(*) FROM each(:all)", {"all": ['a,"b}', "z\\"]}, ('a,"b}', 2)),
    ]:
        assert rig.sql(sql, **params) == [expected]
        assert rig.write(lambda tx, s=sql, p=params: tx.rows(s, **p)) == [expected]


def test_plans_made_for_a_tiny_store_do_not_scan_it_once_it_has_grown(
    proxied, postgres, database_url
):
    def read_by_a_life_cycle():
        def read():
            proxied.write(lambda tx: tx.rows("SELECT pg_stat_force_next_flush()"))
            proxied.write(lambda tx: None)
            tables = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables"
            return postgres.sql(tables, database_url)[0][0]

        before = read()
        proxied.dev.queue.complete(proxied.claimed())
        return read() - before

    postgres.sql("VACUUM ANALYZE", database_url)
    read_by_a_life_cycle()
    load.through_one_client(proxied, 320)
    assert 0 < read_by_a_life_cycle() < 200


def test_a_large_write_travels_in_pieces(proxied, proxy, monkeypatch):
    monkeypatch.setattr(session, "MESSAGE_BYTES", 100)
    monkeypatch.setattr(writes, "PIECE_BYTES", 100)
    names = [f"seat{n}@shop" for n in range(40)]
    proxied.clock.ms += 1000  # so that it takes the lock
    proxy.messages.clear()
    proxied.human.seat.add(names)
    assert len(proxy.messages) > len(names)
    assert set(names) <= {name for (name,) in proxied.sql("SELECT id FROM seat")}


def test_an_outage_is_unavailable_and_the_daemon_recovers_by_itself(proxied, proxy):
    id = proxied.create()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(proxied.qa.notice.wait, timeout="30s")
        until(lambda: proxied.listeners(notices.topic("qa@shop")))
        proxied.read_notices("dev@shop")
        proxy.cut()
        for call in (proxied.dev.queue.list, proxied.create, lambda: proxied.view("held")):
            with refused("unavailable") as error:
                call()
            assert PASSWORD not in f"{error.value} {error.value.hint}"
        proxy.down = False
        assert [item.id for item in proxied.dev.queue.list().items] == [id]
        for_qa = proxied.create("qa@shop")
        assert [notice.item_id for notice in waiting.result().items] == [for_qa]


def test_a_short_outage_does_not_count_against_a_lease(proxied, proxy):
    proxied.lead.pool.init("chores", items=["Sweep"], lease="20s")
    id = proxied.dev.queue.claim(from_="chores").item.id
    proxied.clock.ms += 5000
    proxy.cut()
    # The daemon notices by itself, as the holder may be calling another.
    until(lambda: proxied.service.store._decider.cut_off_at)
    proxied.clock.ms += 17_000
    proxy.down = False
    item = proxied.human.queue.update(id, note="The database is back").item
    assert (item.state, item.lease_expires_at) == ("in-progress", proxied.clock.at("15s"))
    proxied.advance("15s")
    assert proxied.item(id).state == "pending"


def test_connections_that_died_while_idle_cost_no_request(proxied, proxy):
    id = proxied.create()
    proxied.item(id)
    proxy.cut()
    proxy.down = False
    assert proxied.dev.queue.claim(id).item.state == proxied.item(id).state == "in-progress"


def test_a_caller_that_names_a_database_is_not_served_from_sqlite(fresh, database_url):
    fresh.human.seat.add(["dev@shop"])
    env = {"RIG_DATABASE_URL": database_url}
    assert "wrong_store" in fresh.cli("queue", "list", env=env, code=4).stderr
    fresh.cli("daemon", "stop", env=env)
    assert "dev@shop" not in fresh.cli("seat", "list", env=env).stdout
