"""From what a request says of itself to a caller, and the powers that go with that."""

from hmac import compare_digest

from rigctl.api.base import AnyOp, Scope
from rigctl.errors import Denied, Unauthenticated
from rigd.model.caller import Caller, Credentials, Proof
from rigd.model.item import Item
from rigd.model.roster import Roster
from rigd.model.seat import HUMAN
from rigd.model.token import Token
from rigd.store.tx import Tx

# The scopes of token that each scope of operation admits.
ADMITTED = {"read": ("read", "work", "admin"), "work": ("work", "admin"), "admin": ("admin",)}
ENDINGS = {
    "revoked": "was revoked",
    "expired": "has expired",
    "ended": "ended when its parent row closed",
}


def caller_in(tx: Tx, credentials: Credentials, rig: str | None) -> Caller:
    """The caller of a write. A token is checked here, under the write lock."""
    if credentials.token is None:
        if (caller := tx.scratch.get((credentials, rig))) is None:
            caller = tx.scratch[credentials, rig] = identify(credentials, tx.roster, rig)
        return caller
    token = tx.get(Token, credentials.token.id)
    parent = tx.get(Item, token.parent) if token and token.parent else None
    return bearer(check_token(credentials.token, token, parent, tx.now), credentials, tx.roster)


def identify(credentials: Credentials, roster: Roster, rig: str | None) -> Caller:
    """A caller without a token. `rig` is the request's own, for one that names itself bare."""
    assert credentials.token is None
    if credentials.seat is None:
        # Forgetting to say who you are must not grant a person's powers.
        person = credentials.terminal is not None
        seat, auth = roster[HUMAN], "terminal" if person else "unnamed"
    else:
        seat, auth = roster.recognise(credentials.seat, rig), "declared"
        person = seat.kind == "human"
    if seat.kind == "pool":
        raise Denied(
            "denied",
            f"{seat.id} is a pool, and nobody acts as a pool",
            f"as a seat of its rig: rigctl queue claim --next --from {seat.id}",
        )
    own_rig = None if seat.id == HUMAN else seat.rig
    return Caller(
        seat.id, seat.kind, own_rig, credentials.worker, auth, person, person, credentials.terminal
    )


def state_of(token: Token, parent: Item | None, now: int) -> str:
    state = token.state_at(now)
    return "ended" if state == "active" and parent and parent.closed_at is not None else state


def check_token(proof: Proof, token: Token | None, parent: Item | None, now: int) -> Token:
    if token is None or not compare_digest(token.digest, proof.digest):
        raise bad_token()
    if (state := state_of(token, parent, now)) != "active":
        raise token_ended(token.id, state)
    return token


def bad_token() -> Unauthenticated:
    return Unauthenticated(
        "bad_token", "this daemon knows no such token", "check RIG_TOKEN or RIG_TOKEN_FILE"
    )


def token_ended(id: str, state: str) -> Unauthenticated:
    return Unauthenticated(f"token_{state}", f"{id} {ENDINGS[state]}", "ask for a new token")


def bearer(token: Token, credentials: Credentials, roster: Roster) -> Caller:
    """The caller that a checked token stands for. It may name its seat again, but no other."""
    seat, named = roster[token.seat], credentials.seat
    if seat.retired_to:
        raise token_ended(token.id, "revoked")
    if named not in (None, seat.id) and roster.qualify(str(named), seat.rig) != seat.id:
        raise Denied(
            "identity_conflict",
            f"{token.id} belongs to {seat.id}, so it cannot act as {named}",
            f"use a token of that seat: rigctl token issue --seat {named}",
        )
    person = seat.kind == "human" and token.scope in ADMITTED["work"]
    return Caller(
        *(seat.id, seat.kind, None if seat.id == HUMAN else seat.rig, credentials.worker, "token"),
        *(person, person or token.scope == "admin", credentials.terminal),
        *(token.id, token.scope, token.parent),
    )


def permit(caller: Caller, op: AnyOp) -> None:
    """A fan-out token is refused every operation that does not say that it admits one."""
    if caller.scope not in ADMITTED[op.scope] and not (caller.scope == "fanout" and op.fanout):
        require_scope(caller, op.scope, f"call {op.name}")


def require_scope(caller: Caller, scope: Scope, what: str) -> None:
    """This limits tokens only. A caller that has none passes."""
    if caller.token and caller.scope not in ADMITTED[scope]:
        raise Denied(
            "out_of_scope",
            f"{caller.token} has the scope {caller.scope}, so it may not {what}",
            f"that takes a token with the scope {scope}",
        )


def require_person(caller: Caller, what: str) -> None:
    if not caller.person:
        raise _powerless(caller, f"only a person may {what}")


def require_controller(caller: Caller, what: str) -> None:
    if not caller.controller:
        raise _powerless(caller, f"only a person or an admin token may {what}")


def _powerless(caller: Caller, message: str) -> Denied:
    if caller.auth == "unnamed":
        return Denied(
            "human_required",
            f"{message}, and you gave no seat and are not at a terminal",
            "if you are a person, add --as human",
        )
    return Denied("human_required", f"{message}, and you are {caller.seat}")
