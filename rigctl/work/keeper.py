"""The process that runs commands for a runner, and ends them when the runner no longer can.

It has a session of its own, so it outlives whatever kills the runner, and it learns of that when
their connection closes. It is run by its path, and imports only the standard library.

The runner sends a job, then `BEAT` while it holds the row, or `STOP`. The keeper answers with
the command's pid, and then with how it ended. If the runner goes before it has sent `SETTLED`, the
keeper runs the job's will.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from shutil import rmtree
from typing import Any

BEAT, STOP, SETTLED = "beat", "stop", "settled"
KEPT = {"stdout": 4 << 20, "stderr": 64 << 10}  # bytes from the end of each
GRACE = 3.0  # seconds between SIGTERM and SIGKILL
WILL_SECONDS = 60
PR_SET_CHILD_SUBREAPER = 36


class Output:
    """The end of what a command writes to one pipe."""

    def __init__(self, most: int) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.most, self.size, self.tail = most, 0, bytearray()

    def read(self) -> bool:
        """Take some of what is there. Returns whether there was any."""
        try:
            chunk = os.read(self.reader, 1 << 16)
        except BlockingIOError:
            return False
        self.size += len(chunk)
        self.tail += chunk
        del self.tail[: -self.most]
        return True

    def finish(self) -> tuple[bytes, bool]:
        """The tail, and whether there was more before it."""
        for _ in range(16):  # what a pipe can hold
            self.read()
        os.close(self.reader)
        os.close(self.writer)
        return bytes(self.tail), self.size > self.most


def _descendants(pid: int) -> list[int]:
    """On Linux, this finds even those that left the command's process group."""
    found: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                found += [child, *_descendants(child)]
    return found


def _signal_all(group: int, number: int) -> None:
    with suppress(OSError):
        os.killpg(group, number)
    for pid in _descendants(os.getpid()):
        with suppress(OSError):
            if os.getpgid(pid) != group:
                os.kill(pid, number)


def _any_left(command: subprocess.Popen[bytes]) -> bool:
    if command.poll() is None:
        return True
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    except ChildProcessError:
        pass
    try:
        os.killpg(command.pid, 0)
    except OSError:
        return False
    return True


def _end(command: subprocess.Popen[bytes], outputs: list[Output]) -> None:
    """End the command and all that it started: politely, and then not."""
    if not _any_left(command):
        return
    _signal_all(command.pid, signal.SIGTERM)
    _signal_all(command.pid, signal.SIGCONT)
    kill_at = time.monotonic() + GRACE
    while _any_left(command) and (now := time.monotonic()) < kill_at + GRACE:
        if now >= kill_at:
            _signal_all(command.pid, signal.SIGKILL)
        wait([output.reader for output in outputs], 0.005)
        for output in outputs:
            output.read()


def _watch(
    command: subprocess.Popen[bytes],
    job: dict[str, Any],
    runner: Connection,
    alarm: int,
    outputs: list[Output],
) -> str | None:
    """Wait for the command to exit; or return why it must be ended."""
    started = beat = time.monotonic()
    while command.poll() is None:
        # A runner that is frozen, or cut off, loses its row when the lease lapses.
        limits = {"timeout": (started, job["timeout"]), "lease": (beat, job["lease"])}
        left = {why: at + span - time.monotonic() for why, (at, span) in limits.items() if span}
        if left and left[why := min(left, key=left.__getitem__)] <= 0:
            return why
        watched: list[Any] = [runner, alarm, *(output.reader for output in outputs)]
        ready = wait(watched, min([*left.values(), 3600]))
        for output in outputs:
            output.read()
        if alarm in ready and signal.SIGTERM in os.read(alarm, 4096):
            return STOP
        if runner in ready:
            if runner.recv() == STOP and command.poll() is None:
                return STOP
            beat = time.monotonic()
    return None


def _run(job: dict[str, Any], runner: Connection, alarm: int) -> dict[str, Any]:
    outputs = stdout, stderr = [Output(most) for most in KEPT.values()]
    ended: dict[str, Any]
    try:
        with open(job["stdin"], "rb") as stdin:
            command = subprocess.Popen(
                job["command"],
                stdin=stdin,
                stdout=stdout.writer,
                stderr=(stdout if job["merged"] else stderr).writer,
                cwd=job["cwd"],
                env=job["env"],
                start_new_session=True,
            )
    except OSError as error:
        ended = {"fault": error.strerror}
    else:
        try:
            runner.send(command.pid)
            ended = {"stopped_by": _watch(command, job, runner, alarm, outputs)}
        except EOFError, ConnectionError:  # the runner is gone
            ended = {"stopped_by": STOP}
        finally:
            _end(command, outputs)
        ended["code"] = command.returncode
    ended["stdout"], ended["truncated"] = stdout.finish()
    ended["stderr"], _ = stderr.finish()
    return ended


def main(descriptor: int, folder: str) -> None:
    if sys.platform == "linux":  # a command's orphans become our children
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    runner = Connection(descriptor)
    job: dict[str, Any] = {}
    ended: dict[str, Any] = {}
    with suppress(EOFError, ConnectionError):
        while True:
            if (message := runner.recv()) == SETTLED:
                ended = {}
            elif message not in (BEAT, STOP):  # those came too late to matter
                job, ended = message, _run(message, runner, alarm)
                runner.send(ended)
    if ended and job["will"]:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(job["will"], input=ended["stdout"], env=job["env"], timeout=WILL_SECONDS)
    rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
