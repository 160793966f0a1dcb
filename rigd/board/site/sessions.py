"""One-time links, and the sessions that they become. Both live only in memory."""

import secrets
from collections.abc import Callable

from msgspec import Struct, field

from rigctl.durations import UNITS
from rigd.model.caller import Credentials

LINK_LIFE = 10 * UNITS["m"]
IDLE_LIFE = 7 * UNITS["d"]


class Session(Struct):
    """Acts with the credentials that asked for its link, which are checked at every request.

    Browsers send a host's cookies to every port of it, and agents run servers on this host. So
    each session has a random `path`, and its cookie is confined to that.
    """

    credentials: Credentials
    expires_at: int
    path: str = field(default_factory=lambda: secrets.token_hex(8))
    secret: str = field(default_factory=secrets.token_urlsafe)


class Sessions:
    def __init__(self, now: Callable[[], int]) -> None:
        self._now = now
        self._invited: dict[str, Session] = {}  # by the link's token
        self._entered: dict[str, Session] = {}  # by path

    def invite(self, credentials: Credentials) -> tuple[str, int]:
        """A link's token, and when it expires."""
        now = self._now()
        self._invited = {key: s for key, s in self._invited.items() if s.expires_at > now}
        self._entered = {key: s for key, s in self._entered.items() if s.expires_at > now}
        token = secrets.token_urlsafe(24)
        self._invited[token] = Session(credentials, now + LINK_LIFE)
        return token, now + LINK_LIFE

    def enter(self, token: str) -> Session | None:
        session = self._renewed(self._invited.pop(token, None))
        if session:
            self._entered[session.path] = session
        return session

    def find(self, path: str, secret: str) -> Session | None:
        session = self._entered.get(path)
        if session and secret.isascii() and secrets.compare_digest(session.secret, secret):
            return self._renewed(session)
        return None

    def end(self, session: Session) -> None:
        self._entered.pop(session.path, None)

    def _renewed(self, session: Session | None) -> Session | None:
        if session is None or session.expires_at <= self._now():
            return None
        session.expires_at = self._now() + IDLE_LIFE
        return session
