"""A real daemon for a test: on a thread with a clock that the test moves, or as a process."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import AsyncExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rigctl import AsyncClient, Client, RigError, process
from rigctl.durations import milliseconds
from rigctl.home import Home
from rigd import config
from rigd.domain.tick import alarm_at
from rigd.server.daemon import running

SEATS = ("lead@shop", "dev@shop", "qa@shop")
BIN = Path(sys.executable).parent


@contextmanager
def refused(code):
    """Expect a RigError with this code. Yields pytest's record of it."""
    with pytest.raises(RigError) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def until(condition, timeout=30):
    """Wait for something that another process does, and return it."""
    give_up_at = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.005)
    return found


class Clock:
    def __init__(self):
        self.ms = time.time_ns() // 1_000_000

    def __call__(self):
        return self.ms

    def at(self, span="0s"):
        """The time this long from now."""
        return datetime.fromtimestamp(
            (self.ms + milliseconds(span, "span", allow_zero=True)) / 1000, UTC
        )


class Rig:
    """A home, with clients and commands that reach its daemon.

    Used as it is, the daemon is a process that starts on first use, as it does for users.
    """

    autostart = True

    def __init__(self, path, settings=""):
        self.home = Home(path)
        self.home.create()
        self.settings = settings  # the part of config.toml that chooses the engine
        self.configure("")
        self._clients = {}

    def configure(self, toml):
        """Set config.toml. It takes effect at the next start."""
        Path(self.home.config).write_text(f"{self.settings}\n{toml}")

    def client(self, seat=None, worker=None):
        if (seat, worker) not in self._clients:
            client = Client(seat, worker=worker, home=self.home.path, autostart=self.autostart)
            self._clients[seat, worker] = client
        return self._clients[seat, worker]

    def async_client(self, seat=None, worker=None):
        return AsyncClient(seat, worker=worker, home=self.home.path, autostart=self.autostart)

    lead = property(lambda self: self.client("lead@shop"))
    dev = property(lambda self: self.client("dev@shop"))
    qa = property(lambda self: self.client("qa@shop"))
    human = property(lambda self: self.client("human@host"))

    def create(self, destination="dev@shop", body="Do the thing", **fields):
        """A row from lead@shop. Returns its id."""
        return self.lead.queue.create(destination=destination, body=body, **fields).item.id

    def claimed(self, **fields):
        """A row that dev@shop holds. Returns its id."""
        return self.dev.queue.claim(self.create(**fields)).item.id

    def item(self, id):
        return self.human.queue.show(id, full=True).item

    def history(self, id):
        """The kinds of a row's events."""
        return [entry.kind for entry in self.human.queue.transitions(id, limit=10_000).items]

    def view(self, name):
        return self.human.view.show(name).rows

    def read_notices(self, seat):
        """Fetch a seat's new notices and confirm them, as `rigctl wait` would."""
        client = self.client(seat)
        notices = client.notice.wait(timeout=0, limit=1000).items
        client.notice.confirm([notice.id for notice in notices])
        return notices

    def environment(self, **extra):
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        ours = {"RIG_HOME": self.home.path, "RIG_AUTOSTART": str(int(self.autostart)), "PATH": path}
        return os.environ | ours | extra

    def spawn(self, *arguments, env=None, program="rigctl", **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            env=self.environment(**env or {}),
            **pipes | {"encoding": "utf-8"} | options,
        )

    def cli(self, *arguments, input=None, code=0, **options):
        """Run rigctl, and expect this exit code."""
        child = self.spawn(*arguments, stdin=subprocess.PIPE, **options)
        stdout, stderr = child.communicate(input, timeout=120)
        assert code in (None, child.returncode), (child.returncode, stdout, stderr)
        assert "Traceback" not in str(stderr)
        return subprocess.CompletedProcess(arguments, child.returncode, stdout, stderr)

    def cli_json(self, *arguments, **options):
        return json.loads(self.cli("--json", *arguments, **options).stdout)

    @property
    def pid(self):
        return process.lock_holder(self.home)

    def kill(self):
        pid = until(lambda: self.pid)
        os.kill(pid, signal.SIGKILL)
        until(lambda: self.pid != pid)

    def stop(self):
        process.stop(self.home)

    def close(self):
        for client in self._clients.values():
            client.close()
        self.stop()


class ClockedRig(Rig):
    """The same daemon and socket, on a thread of this process, with an injected clock."""

    autostart = False

    def __init__(self, path, settings=""):
        super().__init__(path, settings)
        self.clock = Clock()
        self.service = None
        self._stack = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def on_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(240)

    def start(self):
        daemon = running(self.home, config.load(self.home), self.clock)
        self.service = self.on_loop(self._stack.enter_async_context(daemon))

    def stop(self):
        self.on_loop(self._stack.aclose())

    def restart(self, toml=None):
        self.stop()
        if toml is not None:
            self.configure(toml)
        self.start()

    def kill(self):
        raise AssertionError("this daemon is the test's own process; use the `live` fixture")

    def close(self):
        super().close()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def sql(self, query, **params):
        return self.on_loop(self.service.store.rows(query, **params))

    def write(self, job):
        """Run a function of a Tx in the writer."""
        return self.on_loop(self.service.store.writer.write(job))

    def listeners(self, topic):
        return self.service.store.hub.listeners(topic)

    def advance(self, span):
        """Let time pass with the daemon running: every alarm rings on time."""
        self.on_loop(self._live_until(self.clock.ms + milliseconds(span, "span")))

    def jump(self, span, *, back=False):
        """Move the clock at a stroke, as a sleeping laptop or a corrected clock does."""
        self.clock.ms += milliseconds(span, "span") * (-1 if back else 1)
        self.catch_up()

    def catch_up(self):
        """Handle all that is due by now."""
        self.on_loop(self._live_until(self.clock.ms))

    async def _live_until(self, end):
        while True:
            head = await self.service.store.writer.write(lambda tx: tx.head)
            alarm = alarm_at(head, self.service.config)
            if self.clock.ms == end and (alarm is None or alarm > end):
                return
            self.clock.ms = end if alarm is None else max(self.clock.ms, min(alarm, end))
