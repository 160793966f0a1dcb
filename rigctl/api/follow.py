"""Following an operation that waits for news, from either client and across restarts."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Annotated, Any
lazy import asyncio

from rigctl.api.base import AnyOp, Duration, Request, doc
from rigctl.errors import Unavailable

POLL = 60  # seconds for which each call waits
PAUSE = 0.25  # between tries, while the daemon is away


class Poll(Request, kw_only=True):
    """A request that is answered when there is something past its cursor."""

    cursor: Annotated[str | None, doc("Resume after this point, from an earlier reply.")] = None
    timeout: Annotated[
        Duration | None, doc("Stop after this long with nothing new; 0 only looks.", "duration")
    ] = None

    @property
    def patience(self) -> Duration:
        return POLL if self.timeout is None else self.timeout


class Follower[T]:
    """Use `for` with a `Client`, and `async for` with an `AsyncClient`.

    It goes on until it is left, or until the request's `timeout` passes with nothing new. Once
    the daemon has answered, it outlasts any absence of the daemon.
    """

    def __init__(
        self,
        call: Callable[[AnyOp, Any], Any],
        op: AnyOp,
        request: Poll,
        news: Callable[[Any], Iterable[tuple[str, T]]],
    ) -> None:
        """`news` gives a reply's entries, each with the cursor that resumes after it."""
        self._call, self._op, self._request, self._news = call, op, request, news
        self._answered = self._over = False

    @property
    def cursor(self) -> str | None:
        """Where to resume, so as to miss and repeat nothing."""
        return self._request.cursor

    def _take(self, reply: Any) -> Iterator[T]:
        # A first reply may bring nothing but a place to start from.
        self._answered, quiet = True, self.cursor is not None
        for cursor, entry in self._news(reply):
            self._request.cursor, quiet = cursor, False
            yield entry
        self._request.cursor = reply.cursor
        self._over = quiet and self._request.timeout is not None

    def __iter__(self) -> Iterator[T]:
        while not self._over:
            try:
                yield from self._take(self._call(self._op, self._request))
            except Unavailable:
                if not self._answered:
                    raise
                time.sleep(PAUSE)

    async def __aiter__(self) -> AsyncIterator[T]:
        while not self._over:
            try:
                for entry in self._take(await self._call(self._op, self._request)):
                    yield entry
            except Unavailable:
                if not self._answered:
                    raise
                await asyncio.sleep(PAUSE)
