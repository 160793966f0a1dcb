"""Forms. Each is one operation, with fields named as that operation's are."""

from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web
from msgspec import json

from rigctl.api.base import AnyOp, fields_of
from rigctl.api.control import ControlApi
from rigctl.api.evidence import EvidenceApi
from rigctl.api.notice import NoticeApi
from rigctl.api.pool import PoolApi
from rigctl.api.queue import QueueApi
from rigctl.api.stream import StreamApi
from rigctl.errors import NotFound, invalid
from rigd.board.site.visit import Routes, Visit
from rigd.server.web import header, json_reply

routes = Routes()

# A session can do what the pages offer and no more: it cannot issue itself a token, say.
OFFERED: tuple[AnyOp, ...] = (
    *(QueueApi.create, QueueApi.resolve, QueueApi.update, QueueApi.unclaim, QueueApi.unblock),
    *(ControlApi.fallback, ControlApi.cancel, ControlApi.requeue, NoticeApi.ack),
    *(PoolApi.pause, PoolApi.resume, PoolApi.set, PoolApi.requeue),
    *(StreamApi.emit, StreamApi.archive, EvidenceApi.verdict),
)
BY_NAME = {op.name: op for op in OFFERED}


def request_from(op: AnyOp, form: list[tuple[str, str]]) -> dict[str, Any]:
    """A field that was left blank is left out. The operation checks the rest."""
    fields = {field.name: field for field in fields_of(op.request)}
    request: dict[str, Any] = {}
    for name, value in form:
        if (field := fields.get(name)) is None:
            raise invalid(f"{op.name} has no field {name[:40]!r}")
        if not (value.strip() or field.required):
            continue
        if field.many:
            request.setdefault(name, []).extend(filter(None, map(str.strip, value.split(","))))
        elif field.type is bool:
            request[name] = value == "true"
        elif field.type is int and value.isdecimal() and len(value) < 19:
            request[name] = int(value)
        else:
            request[name] = value
    return request


@routes.visited("/do/{operation}", "POST")
async def do(visit: Visit) -> web.Response:
    op = BY_NAME.get(visit.request.match_info["operation"])
    if op is None:
        raise NotFound("unknown_operation", "the board does not offer that operation")
    try:
        form = parse_qsl((await visit.request.read()).decode(), True, errors="strict")
    except ValueError:
        raise invalid("the form is not UTF-8") from None
    body, key = json.encode(request_from(op, form)), header(visit.request, "Idempotency-Key")
    return json_reply(await visit.call_raw(op.name, body, key))
