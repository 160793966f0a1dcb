"""`rigctl token`: credentials for seats."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Listing, Op, Page, Write, doc

SCOPES = ("work", "read", "fanout", "admin")


class Token(Struct):
    id: str
    seat: str
    scope: str
    state: str  # `active`, `expired`, `revoked`, or `ended` once its parent has closed
    parent: str | None
    issuer: str
    created_at: datetime
    expires_at: datetime | None


class Issued(Struct):
    """`secret` is given once: it is null when an idempotency key repeats the request."""

    token: Token
    secret: str | None


class TokenReply(Struct):
    token: Token


class IssueToken(Write):
    """Issue a token for a seat, and print its secret. The secret is never shown again."""

    seat: Annotated[str | None, doc("Whom it stands for; by default, you.")] = None
    scope: Annotated[str, doc("What it may do.", choices=SCOPES)] = "work"
    parent: Annotated[str | None, doc("The row whose children a fanout token opens.")] = None
    expires: Annotated[Duration | None, doc("How long it lasts, if not for good.", "duration")] = (
        None
    )


class ListTokens(Listing):
    """List tokens, without their secrets. An agent sees only its own seat's."""

    seat: Annotated[str | None, doc("Only this seat's tokens.")] = None
    all: Annotated[bool, doc("Include those that no longer work.", short="-a")] = False


class RevokeToken(Write):
    """Revoke a token, which also ends its open waits and streams."""

    id: Annotated[str, doc("The token's id, or its secret.", positional=True)]


class TokenApi[Mode](Api[Mode]):
    group = "token"

    issue = Op(IssueToken, Issued)
    list = Op(ListTokens, Page[Token])
    revoke = Op(RevokeToken, TokenReply)
