"""Custom views take turns in the engine's sandbox."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from msgspec import json

from rigctl.errors import Unavailable, invalid
from rigd.domain import views
from rigd.model.view import CustomView
from rigd.queries.context import Service
from rigd.store.sandbox import base, statement
from rigd.store.sandbox.base import Sandbox, Table
from rigd.store.sqlite import SqliteEngine
lazy from rigd.store.sandbox.postgres import PostgresSandbox
lazy from rigd.store.sandbox.sqlite import SqliteSandbox

TURN_WITHIN = 12  # seconds
SLOW = 0.25
NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|(?P<fraction>-?(0|[1-9][0-9]{0,8})\.[0-9]{1,6})")


def _typed(text: str) -> str | int | float:
    """What is written as a number must compare as one: on SQLite, any text is above any number."""
    number = NUMBER.fullmatch(text)
    return text if number is None else float(text) if number["fraction"] else int(text)


def arguments(
    view: CustomView, given: list[str] | None, rig: str | None, seat: str, now: int
) -> dict[str, Any]:
    """A value for each of a view's parameters; None for one of its own that has none."""
    texts = json.decode(view.defaults or "{}") | views.assignments(view.definition, given)
    own = dict.fromkeys(views.shown(view).params) | {k: _typed(v) for k, v in texts.items()}
    return own | {"rig": rig, "seat": seat, "now": now}


def require_values(params: dict[str, Any]) -> dict[str, Any]:
    for name, value in params.items():
        if value is None and name not in views.GIVEN:
            raise invalid(f"the view needs a value for :{name}", f"add --param {name}=VALUE")
    return params


def _sandbox(service: Service) -> Sandbox:
    if isinstance(service.store.engine, SqliteEngine):
        return SqliteSandbox(service.store.engine.read_only_uri)
    return PostgresSandbox(service.config)


class Runner:
    """One at a time: views then use one core at most, and SQLite's log can reset between them."""

    def __init__(self, service: Service) -> None:
        self._sandbox = _sandbox(service)
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Sandbox]:
        try:
            async with asyncio.timeout(TURN_WITHIN):
                await self._lock.acquire()
        except TimeoutError:
            cause = "too many slow custom views are waiting to run"
            raise Unavailable("overloaded", cause, "try again later") from None
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            yield self._sandbox
        finally:
            # A slow view is followed by a rest, so that a string of them cannot keep that core.
            loop.call_later(max(0, loop.time() - began - SLOW) / 2, self._lock.release)

    async def check(self, definition: str, params: dict[str, Any]) -> None:
        sql = statement.trimmed(definition)
        async with self._turn() as sandbox:
            await sandbox.check(sql, params)
        if not statement.is_select(sql):
            raise base.broken("it is not a SELECT")

    async def run(self, sql: str, params: dict[str, Any], rows: int) -> Table:
        async with self._turn() as sandbox:
            return await sandbox.run(statement.trimmed(sql), params, rows)
