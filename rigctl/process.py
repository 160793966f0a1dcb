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
from contextlib import suppress

from rigctl.errors import Unavailable, kind_of
from rigctl.home import Home

START_WITHIN = 120  # it may have a store to migrate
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


def start(home: Home) -> bool:
    """Start a daemon and wait until it serves. Returns False if there is one already."""
    home.create()
    try:
        with open(home.file("start.lock"), "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # of many first commands, one starts it
            return lock_holder(home) is None and _spawn(home)
    except OSError as error:
        raise Unavailable("start_failed", f"cannot start the daemon: {error}") from error


def _spawn(home: Home) -> bool:
    environment = {k: v for k, v in os.environ.items() if k not in CALLER_VARIABLES}
    reading, writing = os.pipe()
    with open(reading, "rb") as ready:
        with open(writing, "wb"), open(home.log, "ab") as log:
            daemon = subprocess.Popen(
                [sys.executable, "-P", "-m", "rigd", "run", "--ready-fd", str(writing)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home.path,
                env=environment | {"RIG_HOME": home.path},
                pass_fds=[writing],
                start_new_session=True,
            )
        threading.Thread(target=daemon.wait, daemon=True).start()  # or it would stay a zombie
        watch = select.poll()
        watch.register(ready, select.POLLIN)
        report = ready.read() if watch.poll(START_WITHIN * 1000) else b""
    if not report:
        raise Unavailable("start_failed", "the daemon did not start", "rigctl daemon logs")
    outcome = json.loads(report)
    if "error" in outcome and outcome["error"]["code"] != "already_running":
        raise kind_of(outcome["status"])(**outcome["error"])
    return "error" not in outcome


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
