"""The alarm clock. Due times are rows; APScheduler only says when to go and look at them."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from rigctl.errors import RigError
from rigd.config import Config
from rigd.domain.tick import alarm_at
from rigd.model.head import Head
from rigd.store.engine import SOONER
from rigd.store.store import Store

RETRY = 1000


class Alarm:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._scheduler = AsyncIOScheduler(timezone=UTC)
        self._set_for: int | None = None
        self._following: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._scheduler.start()
        self._store.after_commit.append(self.follow)
        if self._store.engine.shared:
            self._following = asyncio.create_task(self._follow_others())

    def stop(self) -> None:
        if self._following:
            self._following.cancel()
        self._store.after_commit.remove(self.follow)
        self._scheduler.shutdown(wait=False)

    def follow(self, head: Head) -> None:
        # Setting it is costly and ringing early is harmless, so it only ever moves closer.
        at = alarm_at(head, self._config)
        if at is not None and (self._set_for is None or at < self._set_for):
            self._set(at)

    async def _follow_others(self) -> None:
        """Every daemon sets every alarm, so none dies with the daemon that took the request."""
        with suppress(RigError), self._store.hub.listen(SOONER) as bell:
            while await bell.wait():
                await self._look()

    def _set(self, at: int) -> None:
        self._set_for = at
        self._scheduler.add_job(
            self._ring,
            "date",
            # The store's time may not be this machine's.
            run_date=datetime.now(UTC) + timedelta(milliseconds=at - self._store.now() + 1),
            id="alarm",
            replace_existing=True,
            misfire_grace_time=None,  # by default, a job that is a second late is dropped
            max_instances=1000,
        )

    async def _ring(self) -> None:
        self._set_for = None
        with suppress(asyncio.CancelledError):  # by `stop`; APScheduler would log it as a failure
            await self._look()

    async def _look(self) -> None:
        try:
            await self._store.writer.write(lambda tx: None)  # each batch starts with what is due
        except RigError:
            if not self._store.hub.closed:
                self._set(self._store.now() + RETRY)
