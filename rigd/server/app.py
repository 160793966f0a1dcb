"""The HTTP application: every module of this package that has `routes`, and every operation."""

from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler

from rigctl.api import limits, operations
from rigctl.errors import NotFound, RigError, Unavailable
from rigd.queries.bearers import for_strangers
from rigd.queries.context import Service
from rigd.server import calls, channel
from rigd.server.access import with_token
from rigd.server.dispatch import modules_of
from rigd.server.web import SERVICE, error_reply, json_reply
from rigd.store.jobs import internal_error

TOKENS_ONLY = web.AppKey("tokens_only", bool)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    app, began = request.app, perf_counter()
    try:
        if "Authorization" in request.headers or app[TOKENS_ONLY]:
            return await with_token(request, handler)
        return await handler(request)
    except RigError as error:
        return _failure(error, request)
    except web.HTTPException as refusal:
        if refusal.status == 404 and request.method == "POST" and request.path.startswith("/v1/"):
            return await errors_as_json(request, calls.call)  # which names the nearest operation
        where = f"{request.method} {request.raw_path[:100]!a}"
        hint = "operations are POST /v1/<group>.<verb>"
        reply = error_reply(NotFound("no_route", f"{where}: {refusal.reason}", hint), request)
        reply.set_status(refusal.status)
        reply.headers.update({k: v for k, v in refusal.headers.items() if k == "Allow"})
        return reply
    except ConnectionError:
        raise
    except Exception as error:
        return _failure(internal_error(error), request)
    finally:
        resource = request.match_info.route.resource
        if resource and request.match_info.handler is not channel.channel:  # it counts its batches
            app[SERVICE].traffic.served(resource.canonical, perf_counter() - began)


def _failure(error: RigError, request: web.Request) -> web.Response:
    if request.writer.output_size and request.transport:
        request.transport.abort()  # a reply has begun, and must not pass for a whole one
    return error_reply(error, request)


async def healthz(request: web.Request) -> web.Response:
    try:
        await request.app[SERVICE].store.rows("SELECT seq FROM head")
    except Unavailable as error:
        raise for_strangers(error) from None
    return json_reply(b'{"ok":true}')


def make_app(service: Service, *, tokens_only: bool) -> web.Application:
    app = web.Application(client_max_size=limits.REQUEST, middlewares=[errors_as_json])
    app[SERVICE] = service
    app[TOKENS_ONLY] = tokens_only
    app[channel.OPEN] = set()
    app.on_shutdown.append(channel.end_channels)
    app.router.add_get("/healthz", healthz)
    for module in modules_of("rigd.server"):
        app.add_routes(getattr(module, "routes", ()))
    for name in operations():
        app.router.add_post(f"/v1/{name}", calls.call)
    return app
