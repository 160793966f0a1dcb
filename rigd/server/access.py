"""Who may reach a route. Every request passes here, so a new route is guarded from the start."""

from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from rigctl.api.base import Scope
from rigctl.errors import Unauthenticated
from rigd.domain.identity import require_scope
from rigd.server import calls, channel
from rigd.server.web import SERVICE, credentials_of, proof_of

# Routes that run operations. Each operation checks its own scope, and its token afresh.
DISPATCHING = (calls.call, calls.batch, channel.channel)
SCOPES: dict[Handler, Scope] = {}


def scoped[H: Handler](scope: Scope) -> Callable[[H], H]:
    """Set the least scope that a token needs for a route. Otherwise GET is `read`, else `work`."""

    def register(route: H) -> H:
        SCOPES[route] = scope
        return route

    return register


async def with_token(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Serve a request that has a token, or must have one."""
    if request.path == "/healthz":
        return await handler(request)
    proof = proof_of(request)
    if proof is None:
        raise Unauthenticated(
            "token_required",
            "this daemon serves only callers that have a token",
            "set RIG_TOKEN or RIG_TOKEN_FILE; a daemon's first token comes from: rigd admin-token",
        )
    service, route = request.app[SERVICE], request.match_info.handler
    await service.bearers.admit(proof)
    if route in DISPATCHING or request.match_info.http_exception:
        return await handler(request)
    async with service.bearers.while_valid(proof.id):
        caller = (await service.context(credentials_of(request))).caller
        usual: Scope = "read" if request.method in ("GET", "HEAD") else "work"
        require_scope(caller, SCOPES.get(route, usual), f"use {request.path[:100]}")
        return await handler(request)
