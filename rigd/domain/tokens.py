"""Issuing and ending tokens."""

from msgspec import structs

from rigctl.api import token as api
from rigctl.api.token import Issued, IssueToken, RevokeToken, TokenApi, TokenReply
from rigctl.durations import milliseconds
from rigctl.errors import Denied, NotFound, invalid
from rigd.domain.identity import require_controller, require_person, require_scope, state_of
from rigd.domain.lifecycle import load, require_open
from rigd.domain.rules import on_due, rule
from rigd.model import ids
from rigd.model.caller import Caller
from rigd.model.item import Item
from rigd.model.seat import Seat
from rigd.model.times import maybe_moment, moment
from rigd.model.token import TOKENS, Token, digest_of, id_of, new_secret
from rigd.store.tx import Tx


def shown(token: Token, state: str) -> api.Token:
    return api.Token(
        *(token.id, token.seat, token.scope, state, token.parent, token.issuer),
        moment(token.created_at),
        maybe_moment(token.expires_at),
    )


def manages_tokens(caller: Caller) -> bool:
    """A person's work token does not, or it could issue itself an admin token."""
    return caller.controller and caller.scope in (None, "admin")


@rule(TokenApi.issue, stored_as=lambda reply: structs.replace(reply, secret=None))
def issue(tx: Tx, request: IssueToken) -> Issued:
    caller = tx.caller
    if (request.scope == "fanout") != (request.parent is not None):
        raise invalid("--scope fanout and --parent go together")
    seat = tx.roster.recognise(request.seat or caller.seat, request.rig or caller.rig)
    if seat.kind == "pool":
        raise invalid(f"{seat.id} is a pool, and nobody acts as a pool", "name a worker's seat")
    parent = None if request.parent is None else load(tx, request.parent)
    _check_issuer(caller, seat, parent)
    if parent:
        require_open(parent)
    span = None if request.expires is None else milliseconds(request.expires, "expires")
    expires_at = span and tx.now + span
    lender = tx.get(Token, caller.token) if caller.token and caller.scope == "work" else None
    if lender and lender.expires_at:
        expires_at = min(expires_at or lender.expires_at, lender.expires_at)
    parent_id, lent_by = parent.id if parent else None, lender.id if lender else None
    return mint(tx, seat.id, request.scope, parent_id, expires_at, lent_by)


def _check_issuer(caller: Caller, seat: Seat, parent: Item | None) -> None:
    """A seat may lend itself out to fan out its own row. All else is for those who manage."""
    if parent and seat.id == caller.seat == parent.owner and caller.auth != "unnamed":
        return
    what = "issue a fanout token for another's seat or row" if parent else "issue a token"
    require_controller(caller, what)
    require_scope(caller, "admin", what)
    if seat.kind == "human":
        require_person(caller, "issue a token for a human seat")


def mint(
    tx: Tx,
    seat: str,
    scope: str,
    parent: str | None = None,
    expires_at: int | None = None,
    lent_by: str | None = None,
) -> Issued:
    no = tx.head.seq + 1
    id = f"token-{ids.scatter(no, tx.head.salt)}"
    secret = new_secret(id)
    fields = {
        "no": no,
        "digest": digest_of(secret),
        "seat": seat,
        "scope": scope,
        "parent": parent,
        "issuer": tx.caller.seat,
        "lent_by": lent_by,
        "created_at": tx.now,
        "expires_at": expires_at,
    }
    token = tx.add(Token, id, "issued", fields)
    if expires_at:
        tx.touch(token, due_at=expires_at)
    return Issued(shown(token, token.state), secret)


@rule(TokenApi.revoke)
def revoke(tx: Tx, request: RevokeToken) -> TokenReply:
    given = request.id.strip().lower()
    token = tx.get(Token, id_of(given) or f"token-{given.removeprefix('token-')}")
    if token is None:
        raise NotFound("not_found", "there is no such token", "rigctl token list -a")
    caller = tx.caller
    own = caller.token == token.id or (token.scope == "fanout" and token.seat == caller.seat)
    if not (manages_tokens(caller) or (own and caller.auth != "unnamed")):
        require_controller(caller, f"revoke {token.id}")
        raise Denied("out_of_scope", f"it takes an admin token to revoke {token.id}")
    for ending in (token, *tx.find(Token, "lent_by = :id ORDER BY no", id=token.id)):
        end(tx, ending, "revoked")
    return TokenReply(shown(token, state_of(token, None, tx.now)))


def revoke_all(tx: Tx, seat: str) -> None:
    """A seat that returns from retirement must not bring its old tokens back."""
    for token in tx.find(Token, "seat = :seat ORDER BY no", seat=seat):
        end(tx, token, "revoked")


@on_due(Token)
def expire(tx: Tx, token: Token) -> None:
    end(tx, token, "expired")


def end(tx: Tx, token: Token, state: str) -> None:
    if token.state == "active":
        tx.change(token, state, {"state": state})
        tx.wake(TOKENS)
    if token.due_at is not None:
        tx.touch(token, due_at=None)
