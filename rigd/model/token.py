"""Tokens. A secret reads `rig_<8 hex>_<64 hex>`, and its 8 hex are those of the token's id."""

import re
import secrets
from hashlib import sha256

from rigd.model.record import Record

SECRET = re.compile(r"rig_([0-9a-f]{8})_[0-9a-f]+")
TOKENS = "tokens"  # the topic of every commit that ends a token


class Token(Record):
    table = "token"
    soft = frozenset({"due_at"})

    no: int = 0
    digest: str = ""
    seat: str = ""
    scope: str = "work"
    state: str = "active"
    parent: str | None = None
    issuer: str = ""
    lent_by: str | None = None  # the work token that issued it, and that it cannot outlive
    created_at: int = 0
    expires_at: int | None = None
    due_at: int | None = None

    def state_at(self, now: int) -> str:
        """Expiry never waits for its timer."""
        over = self.state == "active" and self.expires_at is not None and self.expires_at <= now
        return "expired" if over else self.state


def new_secret(id: str) -> str:
    return f"rig_{id[-8:]}_{secrets.token_hex(32)}"


def id_of(secret: str) -> str | None:
    match = SECRET.fullmatch(secret)
    return f"token-{match[1]}" if match else None


def digest_of(secret: str) -> str:
    """A plain hash is enough for 256 random bits."""
    return sha256(secret.encode()).hexdigest()


def without_secrets(text: str) -> str:
    return SECRET.sub(r"rig_\1_***", text)
