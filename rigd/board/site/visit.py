"""One request from a signed-in person, and the operations that it runs as them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from aiohttp import web
from msgspec import Struct, json

from rigctl.api.base import Op, Request
from rigctl.api.view import ShowView, ViewApi, ViewResult
from rigctl.errors import RigError, invalid
from rigd.board.site.door import session_of
from rigd.board.site.family import AMONG
from rigd.domain.identity import require_person
from rigd.queries.context import Context
from rigd.queries.views import built_in
from rigd.server.dispatch import Dispatcher
from rigd.server.web import SERVICE

Record = dict[str, Any]


class Visit(Struct):
    request: web.Request
    cx: Context
    base: str

    @classmethod
    async def of(cls, request: web.Request) -> Visit:
        session = session_of(request)
        cx = await request.app[SERVICE].context(session.credentials)
        require_person(cx.caller, "use the board")
        return cls(request, cx, f"/{session.path}")

    def asked(self, name: str) -> str | None:
        """A field of the query string, if it is filled in."""
        return self.request.query.get(name, "").strip() or None

    def number(self, name: str) -> int | None:
        given = self.asked(name)
        if given and not (given.isdecimal() and len(given) < 19):
            raise invalid(f"{name} must be a number")
        return int(given) if given else None

    async def call_raw(self, name: str, body: bytes, key: str | None = None) -> bytes:
        dispatcher = self.cx.service.part(Dispatcher)
        [outcome] = await dispatcher.run([(name, body, key)], self.cx.credentials)
        if isinstance(outcome, RigError):
            raise outcome
        return outcome

    async def call[Reply](self, op: Op[..., Reply], request: Request) -> Reply:
        return json.decode(await self.call_raw(op.name, json.encode(request)), type=op.reply)

    async def view(
        self, name: str, limit: int, rig: str | None = None, param: list[str] | None = None
    ) -> ViewResult:
        """A view of one rig, or of all."""
        request = ShowView(name, all_rigs=rig is None, rig=rig, limit=limit, param=param or None)
        return await self.call(ViewApi.show, request)

    async def view_of_rows(self, name: str, ids: Sequence[str]) -> dict[str, Record]:
        """What a built-in view says of these rows alone, by id. Times are in milliseconds."""
        cx, sql = self.cx, f"SELECT * FROM ({built_in()[name]}) AS whole WHERE id {AMONG}"
        params = {"ids": list(ids), "rig": None, "seat": cx.caller.seat, "now": cx.store.now()}
        columns, rows = await cx.store.engine.read_named(sql, params)
        records = (dict(zip(columns, row, strict=True)) for row in rows)
        return {record["id"]: record for record in records}


Handle = Callable[[Visit], Awaitable[web.StreamResponse]]


class Routes(web.RouteTableDef):
    """Routes below a session's path, whose handlers take a `Visit`."""

    def visited(self, path: str, method: str = "GET") -> Callable[[Handle], Handle]:
        def register(handle: Handle) -> Handle:
            async def as_person(request: web.Request) -> web.StreamResponse:
                return await handle(await Visit.of(request))

            self.route(method, "/{session}" + path)(as_person)
            return handle

        return register
