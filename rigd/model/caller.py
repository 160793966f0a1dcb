"""Who is asking: what a request claims, and what the daemon makes of that."""

from msgspec import Struct


class Proof(Struct, frozen=True):
    """What is kept of the token that a request bears. Its secret goes no further than the door."""

    id: str
    digest: str


class Credentials(Struct, frozen=True):
    seat: str | None = None
    worker: str | None = None
    terminal: str | None = None  # the caller's terminal, if it has one
    token: Proof | None = None


class Caller(Struct, frozen=True):
    seat: str
    kind: str
    rig: str | None  # None for `human@host`, who belongs to every rig
    worker: str | None = None
    auth: str = "declared"  # or `unnamed`, `terminal`, `token`, `daemon`; history records it
    person: bool = False
    controller: bool = False
    terminal: str | None = None
    # Of a caller with a token: its id, its scope, and the row that a fan-out token is tied to.
    token: str | None = None
    scope: str | None = None
    parent: str | None = None


DAEMON = Caller("rigd", "daemon", None, auth="daemon")
