"""Runtimes, and the authority under which a row runs on one. A row that loses it ends denied."""

from rigctl.api import execution as api
from rigctl.api.evidence import BindRuntime, Bound, EvidenceApi, RevokeAuthority, Withdrawn
from rigctl.durations import milliseconds, spell
from rigctl.errors import Conflict, Denied, NotFound, invalid
from rigd.config.evidence import Runtime
from rigd.domain import opening, outcomes, present
from rigd.domain.identity import require_controller
from rigd.domain.lifecycle import linked, load, move, require_open, wrong_state
from rigd.domain.rules import on_due, rule
from rigd.model import ids
from rigd.model.caller import DAEMON
from rigd.model.evidence import Authority
from rigd.model.item import Item
from rigd.model.times import maybe_moment, moment
from rigd.store.forfeit import Forfeit
from rigd.store.tx import Tx

PREFIX = "authority-"
LOST = "authority_lost"


def shown(authority: Authority) -> api.Authority:
    return api.Authority(
        *(authority.id, authority.runtime, authority.state, authority.granted_by),
        *(moment(authority.created_at), maybe_moment(authority.expires_at)),
    )


def _load(tx: Tx, given: str) -> Authority:
    authority = tx.get(Authority, given.lower())
    if authority is None:
        raise NotFound("not_found", f"there is no authority {given}", "rigctl queue show ID --full")
    return authority


def _why_lost(tx: Tx, item: Item) -> str | None:
    if item.authority is None:
        return None
    authority = _load(tx, item.authority)
    if authority.state == "revoked":
        return f"{authority.id} was revoked"
    if authority.expires_at is not None and authority.expires_at <= tx.now:
        return f"{authority.id} has expired"
    runtime = tx.config.runtimes.get(authority.runtime)
    if runtime is None:
        return f"the runtime {authority.runtime} is no longer in the config"
    if not runtime.admits(item.destination):
        return f"the runtime {authority.runtime} does not admit {item.destination}"
    return None


def _deny(tx: Tx, item: Item, why: str) -> None:
    outcomes.close(tx, item, "denied", "denied", LOST, why)


def require(tx: Tx, item: Item) -> None:
    """Check an open row's authority afresh. If it is gone, refuse, and end the row."""
    if why := _why_lost(tx, item):
        refusal = Forfeit(LOST, f"{item.id} has ended denied: {why}", "stop work on it")
        refusal.consequence = lambda tx: _deny(tx, linked(tx, item.id), why)
        raise refusal


def require_bound(tx: Tx, item: Item) -> None:
    """Like `require`, for a move that an owner may make without a claim."""
    if item.runtime_required and item.authority is None:
        raise wrong_state(item, f"a controller runs: rigctl queue bind-runtime {item.short}")
    require(tx, item)


def ends(tx: Tx, item: Item) -> bool:
    """Like `require`, for a job that carries on without the row."""
    if why := _why_lost(tx, item):
        caller, tx.caller = tx.caller, DAEMON
        _deny(tx, item, why)
        tx.caller = caller
    return why is not None


def require_admitted(tx: Tx, name: str, seat: str) -> Runtime:
    runtime = tx.config.runtimes.get(name)
    if runtime is None:
        raise NotFound(
            "unknown_runtime",
            f"this daemon has no runtime {name!r}",
            f"runtimes: {', '.join(tx.config.runtimes) or 'none'}; "
            "add one to config.toml, then: rigctl daemon stop",
        )
    if not runtime.admits(seat):
        raise Denied(
            "not_admitted",
            f"the runtime {name} does not admit {seat}",
            f"it admits {', '.join(runtime.seats)}",
        )
    return runtime


@rule(EvidenceApi.bind_runtime)
def bind_runtime(tx: Tx, request: BindRuntime) -> Bound:
    require_controller(tx.caller, "bind a runtime")
    item = load(tx, request.id)
    require_open(item)
    if item.runtime:
        raise Conflict("already_bound", f"{item.id} is bound to {item.runtime}, for good")
    if item.state != "awaiting-runtime":
        raise wrong_state(item, "only a row made with --runtime-required is bound")
    runtime = require_admitted(tx, request.runtime, item.destination)
    authority = _shared(tx, request) if request.authority else _grant(tx, request, runtime)
    fields = {"runtime": request.runtime, "authority": authority.id}
    move(tx, item, "bound", "pending", fields, request.note, dict(fields))
    opening.offer(tx, item, "assigned", f"from {item.source}", request.note)
    return Bound(shown(authority), present.shown(tx, item))


def _shared(tx: Tx, request: BindRuntime) -> Authority:
    if request.expires is not None:
        raise invalid("give --authority or --expires, not both")
    authority = _load(tx, str(request.authority))
    if authority.runtime != request.runtime:
        raise invalid(f"{authority.id} is for the runtime {authority.runtime}")
    if authority.state != "active":
        raise Conflict(LOST, f"{authority.id} is {authority.state}", "leave out --authority")
    return authority


def _grant(tx: Tx, request: BindRuntime, runtime: Runtime) -> Authority:
    longest = runtime.expires_ms
    span = longest if request.expires is None else milliseconds(request.expires, "expires")
    if span and longest and span > longest:
        raise invalid(f"an authority for {request.runtime} lasts at most {spell(longest)}")
    fields = {
        "runtime": request.runtime,
        "granted_by": tx.caller.seat,
        "created_at": tx.now,
        "expires_at": span and tx.now + span,
    }
    id = PREFIX + ids.scatter(tx.head.seq + 1, tx.head.salt)
    authority = tx.add(Authority, id, "granted", fields)
    tx.touch(authority, due_at=authority.expires_at)
    return authority


def end(tx: Tx, authority: Authority, state: str, note: str | None = None) -> list[str]:
    """End an authority and the rows that run under it. Returns their ids."""
    tx.change(authority, state, {"state": state}, note)
    tx.touch(authority, due_at=None)
    rows = tx.find(Item, "authority = :id AND closed_at IS NULL ORDER BY no", id=authority.id)
    for item in rows:
        _deny(tx, item, str(_why_lost(tx, item)) + (f": {note}" if note else ""))
    return [item.id for item in rows]


@rule(EvidenceApi.revoke_authority)
def revoke_authority(tx: Tx, request: RevokeAuthority) -> Withdrawn:
    require_controller(tx.caller, "revoke an authority")
    id = request.id if request.id.lower().startswith(PREFIX) else load(tx, request.id).authority
    if id is None:
        hint = f"to end it: rigctl queue revoke {request.id}"
        raise Conflict("wrong_state", f"{request.id} is not bound to a runtime", hint)
    authority = _load(tx, id)
    denied = end(tx, authority, "revoked", request.note) if authority.state == "active" else []
    return Withdrawn(shown(authority), denied)


@on_due(Authority)
def expire(tx: Tx, authority: Authority) -> None:
    if authority.state != "active":
        tx.touch(authority, due_at=None)
    elif authority.expires_at is not None and authority.expires_at <= tx.now:
        end(tx, authority, "expired")
    else:
        tx.touch(authority, due_at=authority.expires_at)
