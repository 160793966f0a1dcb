from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import pytest

from rigd.store.postgres import engine, session
from tests.support.postgres import settings_for
from tests.support.rig import SEATS, Clock, ClockedRig


@pytest.fixture
def daemon(tmp_path, database_url):
    """Starts one more daemon on the database. Those in this process share one clock."""
    clock, numbers = Clock(), count()
    with ExitStack() as stack:

        def start(kind=ClockedRig, url=database_url, clock=clock):
            rig = stack.enter_context(
                closing(kind(tmp_path / f"d{next(numbers)}", settings_for(url)))
            )
            if kind is ClockedRig:
                rig.clock = clock
                rig.start()
            rig.human.seat.add(list(SEATS))
            return rig

        yield start


@pytest.fixture
def proxied(proxy, daemon):
    """A daemon that reaches the database through `proxy`."""
    yield daemon(url=proxy.url)
    proxy.lets_commits_pass.set()


@pytest.fixture
def short_timeouts(monkeypatch):
    for name in ("SETTINGS", "EVICT_FROZEN"):
        shorter = getattr(session, name).replace("'5s'", "'1s'").replace("'6s'", "'1200ms'")
        monkeypatch.setattr(session, name, shorter)
    monkeypatch.setattr(engine, "SHOW_LIFE_EVERY", 0.05)


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit
