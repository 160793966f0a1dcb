"""Who is asking: what a request claims, and what the daemon makes of that."""

from msgspec import Struct


class Credentials(Struct, frozen=True):
    seat: str | None = None
    worker: str | None = None
    terminal: str | None = None  # the caller's terminal, if it has one


class Caller(Struct, frozen=True):
    seat: str
    kind: str
    rig: str | None  # None for `human@host`, who belongs to every rig
    worker: str | None = None
    auth: str = "declared"  # or `unnamed`, `terminal`, `token`, `daemon`; history records it
    person: bool = False
    controller: bool = False
    terminal: str | None = None


DAEMON = Caller("rigd", "daemon", None, auth="daemon")
