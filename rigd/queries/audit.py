"""`audit verify` and `audit head`."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rigctl.api.audit import AuditApi, ChainHead, GetHead, GetProgress, Progress, Verified, Verify
from rigctl.errors import invalid
from rigd.queries.context import Context, Service, handler
from rigd.queries.examination import Examination


class Audits:
    """One audit runs at a time, as each holds a snapshot and keeps a core busy."""

    def __init__(self, service: Service) -> None:
        self._engine = service.store.engine
        self.turn = asyncio.Lock()
        self.progress = Progress()

    @asynccontextmanager
    async def examination(self) -> AsyncIterator[Examination]:
        async with self.turn, self._engine.snapshot() as read:
            try:
                yield Examination(read, self.progress)
            finally:
                self.progress = Progress()


def saved_head(given: str | None) -> str | None:
    saved = given and given.strip().lower()
    if saved is not None and not re.fullmatch("[0-9a-f]{64}", saved):
        raise invalid("head must be 64 hex digits", "pass what `rigctl audit head` printed")
    return saved


@handler(AuditApi.verify)
async def verify(cx: Context, request: Verify) -> Verified:
    saved = saved_head(request.head)
    async with cx.service.part(Audits).examination() as found:
        await found.check_chain(saved)
        async for _ in found.wrong_records():
            pass
        await found.check_artifacts()
    return Verified(
        *(found.problem_count == 0, found.events, found.records, found.artifacts, found.redactions),
        *(found.digest, found.problem_count, found.problems),
    )


@handler(AuditApi.head)
async def head(cx: Context, request: GetHead) -> ChainHead:
    [(seq, digest)] = await cx.store.rows("SELECT seq, digest FROM head")
    return ChainHead(seq, digest)


@handler(AuditApi.progress)
async def progress(cx: Context, request: GetProgress) -> Progress:
    return cx.service.part(Audits).progress
