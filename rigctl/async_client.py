"""The asyncio Python client. Writes that are made at the same time travel as one batch."""

import asyncio
from collections.abc import Awaitable
from typing import Any, Self

from msgspec import Raw, json

from rigctl import session, wire
from rigctl.api import limits
from rigctl.api.base import Awaited, Op, Request
from rigctl.api.batch import Batch, BatchReply, Call
from rigctl.async_transport import AsyncTransport
from rigctl.base_client import BaseClient

Queued = tuple[Call, asyncio.Future[tuple[int, Any]]]

# Past this a write goes alone, so that a full batch is always within the limit on a request.
MERGED_BYTES = limits.REQUEST // limits.BATCH - 100
HALVED = 8  # fewer calls are not worth two batches
_decode_batch = json.Decoder(BatchReply).decode


class AsyncClient(BaseClient[Awaited]):
    """Like `Client`, but its methods are coroutines. Use it within one event loop."""

    def _set_up(self) -> None:
        self._transport = AsyncTransport(self.endpoint, self.headers)
        self._queued: list[Queued] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def call[Reply](self, op: Op[..., Reply], request: Request) -> Reply:
        status, body = await self._exchange(op, request)
        while status == 200 and (again := request.follow_up(body)):
            status, body = await self._exchange(op, request := again)
        return session.decode(op, status, body)

    def _exchange(self, op: Op[..., Any], request: Request) -> Awaitable[tuple[int, Any]]:
        merged = op.writes and request.patience is None
        if not merged or len(body := session.encode(request)) > MERGED_BYTES:
            body = session.keyed(request)
            return self._transport.post(op.name, body, session.patience_of(request))
        loop = asyncio.get_running_loop()
        if not self._queued or len(self._queued) == limits.BATCH:
            # The task starts once every caller that is ready to run has had its turn.
            self._queued = []
            task = loop.create_task(self._send(self._queued))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        answer: asyncio.Future[tuple[int, Any]] = loop.create_future()
        self._queued.append((Call(op.name, Raw(body)), answer))
        return answer

    async def _send(self, queued: list[Queued]) -> None:
        if queued is self._queued:
            self._queued = []
        queued = [entry for entry in queued if not entry[1].cancelled()]
        batch = Batch([call for call, _ in queued], wire.automatic_key())
        try:
            status, body = await self._transport.post("batch", json.encode(batch))
            if status != 200:
                raise session.error_from(status, body)
            reply = _decode_batch(body)
            halve = reply.overlaps and len(queued) >= HALVED and len(self._sending) == 1
            for place, ((_, answer), result) in enumerate(zip(queued, reply.results, strict=True)):
                if halve and place == len(queued) // 2:
                    # Let the callers so far make their next calls, and those leave, by themselves.
                    await asyncio.sleep(0)
                    await asyncio.sleep(0)
                if not answer.done():
                    answer.set_result((result.status, result.body))
        except Exception as error:
            for _, answer in queued:
                if not answer.done():
                    answer.set_exception(error)

    async def close(self) -> None:
        await asyncio.gather(*self._sending)
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
