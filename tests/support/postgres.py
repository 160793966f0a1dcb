"""A private, real PostgreSQL server, run from the installed binaries."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from tests.support.rig import until

PASSWORD = "hunter2-of-the-database"


def binaries():
    """The folder of the server's programs, or None. Debian keeps it off the PATH."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def settings_for(url):
    """The line of config.toml that puts a daemon on this database."""
    return f'database_url = "{url}"'


class Postgres:
    """Daemons log in over TCP as `rig`, an ordinary role with a password.

    Unless `durable`, it never syncs its disk, which only a power cut could reveal.
    """

    def __init__(self, *, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="rigd-pg-"))
        self.port = free_port()
        self._durable = durable
        self._numbers = count()
        self._as_owner = {"cwd": self.folder}
        if os.geteuid() == 0:  # the server refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as_owner |= {"user": "nobody", "extra_groups": []}
        initdb = "-D data -U postgres -E UTF8 --no-locale --no-sync --auth-local=trust"
        subprocess.run(
            [binaries() / "initdb", *initdb.split(), "--auth-host=md5"],
            check=True,
            capture_output=True,
            **self._as_owner,
        )
        self.start()
        self.sql(f"CREATE ROLE rig LOGIN PASSWORD '{PASSWORD}'")

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": self.folder}
        if not self._durable:
            settings |= {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                [binaries() / "postgres", "-D", "data", "-p", str(self.port), *options],
                stdout=log,
                stderr=log,
                **self._as_owner,
            )
        until(self._answers, 120)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def stop(self, *, crash=False):
        """After a `crash`, the next start must recover from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def connect(self, url=None):
        """A superuser's connection, to the database of `url` if one is given."""
        name = url.rpartition("/")[2] if url else "postgres"
        return psycopg.connect(
            host=str(self.folder), port=self.port, user="postgres", dbname=name, autocommit=True
        )

    def sql(self, statement, url=None):
        with self.connect(url) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def database(self, options=""):
        """The URL of an empty database, which lasts as long as the block."""
        name = f"store{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER rig {options}")
        try:
            yield f"postgresql://rig:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        finally:
            self.sql(f"DROP DATABASE {name} WITH (FORCE)")
