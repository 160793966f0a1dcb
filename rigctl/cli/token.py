"""`rigctl token`."""

from typing import Any

from rigctl.api.base import Page
from rigctl.api.token import IssueToken, Token, TokenApi, TokenReply
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.text import local, say, table, warn
from rigctl.errors import Conflict


@runs(TokenApi.issue)
def issue(cli: Cli, fields: dict[str, Any]) -> None:
    """The secret is alone on standard output, so that it can go straight into a file."""
    reply = cli.call(TokenApi.issue, IssueToken(**fields))
    token = reply.token
    if cli.json:
        cli.show(TokenApi.issue, reply)
    elif reply.secret is None:
        raise Conflict(
            "secret_gone",
            f"this request has already issued {token.id}, whose secret is not kept",
            f"if you do not have it, issue another, and: rigctl token revoke {token.id}",
        )
    else:
        say(reply.secret)
        if not cli.quiet:
            until = f" until {local(token.expires_at)}" if token.expires_at else ""
            warn(f"{token.id}: {token.scope} as {token.seat}{until}. It is not shown again.")


@shows(TokenApi.list)
def show_tokens(reply: Page[Token]) -> None:
    table(
        ("id", "seat", "scope", "state", "parent", "issuer", "issued", "expires"),
        (
            (t.id, t.seat, t.scope, t.state, t.parent, t.issuer, t.created_at, t.expires_at)
            for t in reply.items
        ),
        "No tokens.",
    )


@shows(TokenApi.revoke)
def show_revoked(reply: TokenReply) -> None:
    say(f"{reply.token.id} of {reply.token.seat} is {reply.token.state}")
