"""Where a daemon's files live. Client and daemon must agree, so both ask here."""

import os
lazy from hashlib import sha256

from rigctl.errors import Unavailable

# macOS allows 103 bytes in a socket's path, Linux 107.
LONGEST_SOCKET_PATH = 103


class Home:
    """The directory named by `RIG_HOME`."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("RIG_HOME") or "~/.rigd"
        self.path = os.path.realpath(os.path.expanduser(chosen))
        self.config = self.file("config.toml")
        self.database = self.file("rigd.db")
        self.lock = self.file("rigd.lock")
        self.log = self.file("rigd.log")

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def create(self) -> None:
        try:
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            if os.stat(self.path).st_mode & 0o077:
                os.chmod(self.path, 0o700)
        except OSError as error:
            raise Unavailable(
                "bad_home", f"cannot use {self.path} as RIG_HOME: {error.strerror}"
            ) from error

    def socket(self) -> str:
        path = self.file("rigd.sock")
        if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH:
            return path
        # Not TMPDIR: agents, hooks and people often see different values of it.
        folder = f"/tmp/rigd-{os.getuid()}"
        if os.path.lexists(folder):
            found = os.lstat(folder)
            if found.st_uid != os.getuid() or found.st_mode & 0o077:
                raise Unavailable(
                    "bad_home",
                    f"{folder} should hold the daemon's socket, but is not private to you",
                    "remove it, or choose a shorter RIG_HOME",
                )
        return f"{folder}/{sha256(os.fsencode(self.path)).hexdigest()[:24]}.sock"
