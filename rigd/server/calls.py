"""The routes that run operations: one at a time, or many in a batch."""

from aiohttp import web
from msgspec import Raw, json

from rigctl.api import limits
from rigctl.api.batch import Batch, BatchReply, Outcome
from rigctl.errors import RigError, too_large
from rigd.model.caller import Credentials
from rigd.server.bodies import with_body
from rigd.server.checks import key_of, parse
from rigd.server.dispatch import Dispatcher
from rigd.server.web import (
    SERVICE,
    credentials_of,
    error_body,
    error_reply,
    header,
    json_reply,
)

routes = web.RouteTableDef()


@routes.post("/v1/batch")
async def batch(request: web.Request) -> web.Response:
    return await with_body(request, _run_batch)


async def call(request: web.Request) -> web.Response:
    """The route of every operation. Its path is `/v1/` and the operation's name."""
    return await with_body(request, _run_one)


async def _run_batch(request: web.Request, body: bytes) -> web.Response:
    return json_reply(await run_batch(request, body, credentials_of(request)))


async def run_batch(request: web.Request, body: bytes, credentials: Credentials) -> bytes:
    batch = parse(Batch, body)
    calls = batch.operations
    if len(calls) > limits.BATCH:
        raise too_large("a batch", limits.BATCH, "operations")
    key = key_of(header(request, "Idempotency-Key"), batch.key)
    asked = [(call.op, memoryview(call.body), None) for call in calls]
    service = request.app[SERVICE]
    outcomes = await service.part(Dispatcher).run(asked, credentials, key)
    results = [
        Outcome(outcome.status, Raw(error_body(outcome, request)))
        if isinstance(outcome, RigError)
        else Outcome(200, Raw(outcome))
        for outcome in outcomes
    ]
    return json.encode(BatchReply(results, service.store.writer.overlaps))


async def _run_one(request: web.Request, body: bytes) -> web.Response:
    asked = request.path[4:], body, header(request, "Idempotency-Key")
    [outcome] = await request.app[SERVICE].part(Dispatcher).run([asked], credentials_of(request))
    return error_reply(outcome, request) if isinstance(outcome, RigError) else json_reply(outcome)
