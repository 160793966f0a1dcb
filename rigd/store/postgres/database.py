"""Reaching the database, and saying what went wrong without giving its password away."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.conninfo import conninfo_to_dict

from rigctl.errors import Invalid, Unavailable

# The URL may override these. With them, a peer that vanishes is noticed within 15 seconds.
DEFAULTS = {
    "application_name": "rigd",
    "connect_timeout": "5",
    "keepalives_idle": "6",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "target_session_attrs": "read-write",
}
SETTINGS = """
SET standard_conforming_strings = on;
SET default_transaction_isolation = 'read committed';
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SET idle_session_timeout = 0;
SET tcp_keepalives_idle = 6;
SET tcp_keepalives_interval = 3;
SET tcp_keepalives_count = 3;
"""


class NumberLoader(Loader):
    """Sums arrive as `numeric`, where SQLite gives an integer."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)


class TruthLoader(Loader):
    def load(self, data: Buffer) -> int:
        return int(data == b"t")


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_loader("numeric", NumberLoader)
ADAPTERS.register_loader("bool", TruthLoader)


def _parse(url: str) -> dict[str, Any]:
    """libpq's own complaints quote the URL, so they are not passed on."""
    scheme, _, rest = url.strip().partition("://")
    login, _, place = rest.partition("@")
    problem = "it cannot be read"
    if scheme not in ("postgresql", "postgres"):
        problem = "it must start with postgresql://"
    elif "@" in place or (place and "/" in login):  # part of the password would pass for the host
        problem = "it has an @ or a / out of place"
    else:
        try:
            parts = conninfo_to_dict(url.strip())
        except psycopg.ProgrammingError, UnicodeError:
            pass
        else:
            if all(port.isdigit() for port in str(parts.get("port", "")).split(",") if port):
                return parts
            problem = "its port is not a number"
    raise Invalid(
        "bad_config",
        f"the database URL (RIG_DATABASE_URL or database_url) is wrong: {problem}",
        "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with @ / % in a password as "
        "%40 %2F %25",
    )


class Database:
    def __init__(self, url: str) -> None:
        parts = _parse(url)
        self._options: dict[str, Any] = DEFAULTS | parts
        self._options |= {"client_encoding": "utf8", "autocommit": True, "context": ADAPTERS}
        user, host, port, name = (parts.get(key, "") for key in ("user", "host", "port", "dbname"))
        self.description = f"postgresql://{user}{user and '@'}{host}{port and ':'}{port}/{name}"

    def connect(self, settings: str = "") -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self._options, prepare_threshold=None)
        connection.execute(SETTINGS + settings)
        return connection

    async def connect_async(self, settings: str = "") -> psycopg.AsyncConnection[Any]:
        connection = await psycopg.AsyncConnection.connect(
            **self._options, cursor_factory=psycopg.AsyncRawCursor
        )
        await connection.execute(SETTINGS + settings)
        return connection

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the database's reports of trouble into `Unavailable`."""
        try:
            yield
        except errors.ProgramLimitExceeded:
            raise  # one job's fault, which must not fail the rest of its batch
        except errors.DiskFull as error:
            raise self.trouble("has no room", error, "free some disk space", "disk_full") from None
        except (errors.DataCorrupted, errors.IndexCorrupted) as error:
            hint = "restore it from a backup"
            raise self.trouble("is corrupt", error, hint, "store_corrupt") from None
        except errors.LockNotAvailable as error:
            raise self.trouble("is locked by another program", error, "try again") from None
        except errors.IdleInTransactionSessionTimeout as error:
            raise self.trouble("took its lock back from this daemon", error, "try again") from None
        except (errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction) as error:
            hint = "make the URL's role the owner of the database, on the primary server"
            raise self.trouble("cannot be written", error, hint) from None
        except psycopg.OperationalError as error:
            hint = "check that PostgreSQL is running, and that the database URL is right"
            raise self.trouble("cannot be used", error, hint) from None

    def trouble(
        self, what: str, cause: object, hint: str, code: str = "unavailable"
    ) -> Unavailable:
        reason = " ".join(str(cause).partition("\n")[0].split())
        return Unavailable(code, f"the store {self.description} {what}: {reason}", hint)
