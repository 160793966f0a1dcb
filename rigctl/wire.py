"""What a client says of itself. Hooks import this, so it stays off `typing`, `re` and msgspec."""

import os
import time

from rigctl import __version__
from rigctl.errors import Denied, RigError, Unauthenticated, invalid
lazy from rigctl.files import read_text

AUTOMATIC_KEY = "auto:"


def automatic_key() -> str:
    """The time comes first, so that the daemon's one index of keys also finds the old ones."""
    return f"{AUTOMATIC_KEY}{time.time_ns():x}{os.urandom(8).hex()}"


def seat_of(named: str | None) -> str | None:
    """`RIG_SEAT` says who a process is. It may name itself again, but nobody else."""
    fixed = os.environ.get("RIG_SEAT") or None
    if fixed is None or named is None:
        return named if fixed is None else fixed
    (name, _, rig), (own_name, _, own_rig) = (s.lower().partition("@") for s in (named, fixed))
    if name != own_name or (rig and own_rig and rig != own_rig):
        raise Denied(
            "identity_conflict", f"this process is {fixed} (RIG_SEAT), so it cannot act as {named}"
        )
    return fixed if own_rig else named


def token_of(given: str | None = None) -> str | None:
    """The caller's token. One that was meant but is unusable must not become no token at all."""
    source, path = "the token", os.environ.get("RIG_TOKEN_FILE")
    if given is None:
        source, given = "RIG_TOKEN", os.environ.get("RIG_TOKEN")
        if path is not None:
            if given is not None:
                raise _unusable("RIG_TOKEN and RIG_TOKEN_FILE are both set", "unset one of them")
            source, given = "the file that RIG_TOKEN_FILE names", _read_token(path)
    if given is None:
        return None
    token = given.strip()
    if not (token.startswith("rig_") and token.isascii() and token.replace("_", "").isalnum()):
        raise _unusable(f"{source} {'is not a token' if token else 'is empty'}")
    return token


def _read_token(path: str) -> str:
    if not path or (path.startswith("rig_") and not os.path.exists(path)):
        raise _unusable("RIG_TOKEN_FILE must be a file's path", "a secret goes in RIG_TOKEN")
    try:
        return read_text(os.path.abspath(os.path.expanduser(path)), "RIG_TOKEN_FILE", 1024)
    except RigError as error:
        raise _unusable(error.message) from None


def _unusable(why: str, hint: str = "it should hold what rigctl token issue printed") -> Denied:
    return Unauthenticated("bad_token", why, hint)


def identity_headers(
    seat: str | None, worker: str | None, terminal: str | None = None, token: str | None = None
) -> dict[str, str]:
    seat = seat_of(seat)
    headers = {
        "Rig-Version": __version__,
        "Rig-Seat": seat,
        "Rig-Worker": (os.environ.get("RIG_WORKER") or None) if worker is None else worker,
        "Rig-Terminal": terminal if seat is None else None,
    }
    for name, value in headers.items():
        if value is not None and not (value.strip() and value.isprintable() and len(value) <= 200):
            raise invalid(f"{value[:40]!a} cannot be a {name[4:].lower()}'s name")
    if os.environ.get("RIG_DATABASE_URL") and not os.environ.get("RIG_URL"):
        headers["Rig-Store"] = "postgres"  # a daemon that started without it may be on SQLite
    if token := token_of(token):
        headers["Authorization"] = f"Bearer {token}"
    return {name: value for name, value in headers.items() if value is not None}
