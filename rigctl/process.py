"""Starting and stopping the daemon. Its lock, and never a pid file alone, says whether it runs."""

import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from rigctl.errors import Conflict, Unavailable, kind_of
from rigctl.home import Home

RIGD = (sys.executable, "-P", "-m", "rigd")
START_WITHIN = 120  # it may have a store to migrate
STARTS = 10
STOP_WITHIN = 10
# The daemon serves everyone, so it must not take on the identity of whoever started it.
CALLER_VARIABLES = ("RIG_SEAT", "RIG_WORKER", "RIG_ITEM", "RIG_TOKEN", "RIG_TOKEN_FILE", "RIG_URL")


def lock_holder(home: Home) -> int | None:
    """The pid of the daemon that holds the home's lock; 0 if it has yet to write it down."""
    try:
        with open(home.lock) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read().strip() or 0)
    except FileNotFoundError:
        pass
    return None


@contextmanager
def turn_to_start(home: Home) -> Iterator[None]:
    """While this is held, no other client starts a daemon."""
    with open(home.file("start.lock"), "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield


def start(home: Home) -> bool:
    """Start a daemon and wait until it serves. Returns False if there is one already."""
    home.create()
    try:
        with turn_to_start(home):  # of many first commands, one starts it
            return lock_holder(home) is None and _spawn(home)
    except OSError as error:
        raise Unavailable("start_failed", f"cannot start the daemon: {error}") from error


def _environment(home: Home) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in CALLER_VARIABLES}
    return inherited | {"RIG_HOME": home.path}


def _outcome(report: bytes) -> Any:
    outcome = json.loads(report)
    if "error" in outcome:
        raise kind_of(outcome["status"])(**outcome["error"])
    return outcome


def ask_rigd(home: Home, *arguments: str) -> Any:
    """Run a command of `rigd` that needs no daemon, and return its JSON."""
    done = subprocess.run(
        [*RIGD, *arguments, "--json"], capture_output=True, env=_environment(home)
    )
    if not done.stdout:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Unavailable("unavailable", f"rigd {arguments[0]} failed: {cause}")
    return _outcome(done.stdout)


def _spawn(home: Home, tries: int = STARTS) -> bool:
    private = partial(os.open, mode=0o600)
    reading, writing = os.pipe()
    with open(reading, "rb") as ready:
        with open(writing, "wb"), open(home.log, "ab", opener=private) as log:
            daemon = subprocess.Popen(
                [*RIGD, "run", "--ready-fd", str(writing)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home.path,
                env=_environment(home),
                pass_fds=[writing],
                start_new_session=True,
            )
        threading.Thread(target=daemon.wait, daemon=True).start()  # or it would stay a zombie
        watch = select.poll()
        watch.register(ready, select.POLLIN)
        if not watch.poll(START_WITHIN * 1000):
            raise _not_started(f"it was not ready after {START_WITHIN} seconds")
        report = ready.read()
    if not report:
        code = daemon.wait()
        if code < 0 and tries > 1:  # it was killed, which need not happen again
            return _spawn(home, tries - 1)
        raise _not_started(f"signal {-code} killed it" if code < 0 else f"it exited with {code}")
    try:
        _outcome(report)
    except Conflict:  # one was started by hand meanwhile
        return False
    return True


def _not_started(why: str) -> Unavailable:
    return Unavailable("start_failed", f"the daemon did not start: {why}", "rigctl daemon logs")


def stop(home: Home) -> int | None:
    """Stop the daemon, by force if it hangs. Returns its pid, or None if there was none."""
    while (pid := lock_holder(home)) == 0:
        time.sleep(0.01)
    if pid is None:
        return None
    for number in (signal.SIGTERM, signal.SIGKILL):
        try:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
                os.kill(pid, signal.SIGCONT)
        except PermissionError:
            break
        give_up_at = time.monotonic() + STOP_WITHIN
        while time.monotonic() < give_up_at:
            if lock_holder(home) != pid:
                return pid
            time.sleep(0.01)
    raise Unavailable("not_responding", f"the daemon (pid {pid}) could not be stopped")
