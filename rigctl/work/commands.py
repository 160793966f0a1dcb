"""Running one command at a time, through a keeper that will not let it outlive this process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct

from rigctl.work import keeper


class Ended(Struct):
    """How a command ended. `stopped_by` is `timeout`, `lease` or `stop` if it was made to."""

    code: int | None = None
    stopped_by: str | None = None
    fault: str | None = None  # why it could not be run
    stdout: bytes = b""
    stderr: bytes = b""
    truncated: bool = False


class Keeper:
    """`folder` is private, and goes when this is closed or this process dies."""

    def __init__(self, within: Path | None = None) -> None:
        self.folder = Path(mkdtemp(prefix="rigctl-work-", dir=within))
        self._line, theirs = Pipe()
        self._command: int | None = None
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-IS", keeper.__file__, str(theirs.fileno()), self.folder],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def start(
        self,
        command: tuple[str, ...],
        env: dict[str, str],
        stdin: Path,
        timeout: float | None,
        lease: float | None,
        *,
        cwd: Path | None = None,
        merged: bool = False,
        will: tuple[str, ...] = (),
    ) -> None:
        """With `merged`, standard error goes to standard output.

        If this process goes before it says `settled`, `will` is run on the command's output.
        """
        self._command = None
        job = {"command": command, "env": env, "stdin": str(stdin), "will": will}
        self._send(job | {"timeout": timeout, "lease": lease, "cwd": cwd, "merged": merged})

    def beat(self) -> None:
        self._send(keeper.BEAT)

    def stop(self) -> None:
        self._send(keeper.STOP)

    def settled(self) -> None:
        self._send(keeper.SETTLED)

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # `wait` reports it
            self._line.send(message)

    def wait(self, seconds: float) -> Ended | None:
        """How the command ended, if it does so within this time."""
        try:
            while self._line.poll(seconds):
                if isinstance(message := self._line.recv(), dict):
                    return Ended(**message)
                self._command = message
        except EOFError, ConnectionError:
            if self._command:
                with suppress(OSError):
                    os.killpg(self._command, signal.SIGKILL)
            return Ended(fault="the process that kept it was killed")
        return None

    def close(self) -> None:
        self._line.close()
        self._process.wait()
