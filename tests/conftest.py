"""Fixtures. `rig` and `live` are real daemons with the seats lead, dev and qa in the rig shop."""

import os
from contextlib import closing

import pytest

from tests.support.postgres import Postgres, binaries, settings_for
from tests.support.proxy import Proxy
from tests.support.rig import SEATS, ClockedRig, Rig


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """No test sees the real home, desktop, tmux or identity."""
    outside = ("RIG_", "XDG_", "TMUX", "DISPLAY", "WAYLAND_", "DBUS_", "CLAUDE", "CODEX", "GEMINI")
    outside += ("PG",)
    for name in list(os.environ):
        if name.startswith(outside):
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("RIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RIG_DESKTOP", "0")


@pytest.fixture(scope="session")
def postgres():
    """This test process's own PostgreSQL server. A test that stops a server starts its own."""
    if binaries() is None:
        pytest.skip("PostgreSQL is not installed")
    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def database_url(postgres):
    """An empty PostgreSQL database."""
    with postgres.database() as url:
        yield url


@pytest.fixture
def proxy(database_url):
    """A way to that database that a test can break."""
    with closing(Proxy(database_url)) as proxy:
        yield proxy


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    """The lines of config.toml that give a test a store of its own, once for each engine."""
    if request.param == "sqlite":
        return ""
    return settings_for(request.getfixturevalue("database_url"))


@pytest.fixture
def rig(tmp_path, engine):
    """A daemon in this process, whose clock the test moves."""
    with closing(ClockedRig(tmp_path / "home", engine)) as rig:
        rig.start()
        rig.human.seat.add(list(SEATS))
        yield rig


@pytest.fixture
def live(tmp_path, engine):
    """A daemon in a process of its own, which a test may kill."""
    with closing(Rig(tmp_path / "home", engine)) as rig:
        rig.human.seat.add(list(SEATS))
        yield rig


@pytest.fixture
def fresh(tmp_path):
    """An empty home on the default engine, with no daemon yet."""
    with closing(Rig(tmp_path / "home")) as rig:
        yield rig


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {report.longrepr}"
    return report
