"""What a client says of itself. Hooks import this, so it stays off `typing`, `re` and msgspec."""

import os
import time

from rigctl import __version__
from rigctl.errors import Denied, invalid

AUTOMATIC_KEY = "auto:"


def automatic_key() -> str:
    """The time comes first so that the daemon's index of keys grows at its end."""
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


def identity_headers(
    seat: str | None, worker: str | None, terminal: str | None = None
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
    return {name: value for name, value in headers.items() if value is not None}
