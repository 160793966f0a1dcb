"""Waking the requests that wait. A wake is only a hint to look at the store again."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from rigctl.errors import Unavailable

EVENTS = "events"  # the topic of every commit that adds to the log


class Bell:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.rung = asyncio.Event()

    async def wait(self, timeout: float | None = None) -> bool:
        """Return once a topic has come since the last call, or False after `timeout` seconds."""
        if not self._hub.closed:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self.rung.wait()
        if self._hub.closed:
            raise stopping()
        rung = self.rung.is_set()
        self.rung.clear()
        return rung


def stopping() -> Unavailable:
    return Unavailable("stopping", "the daemon is stopping", "try again in a moment")


class Hub:
    def __init__(self) -> None:
        self._bells: dict[str, set[Bell]] = {}
        self.closed = False

    @contextmanager
    def listen(self, *topics: str) -> Iterator[Bell]:
        """Listen first and look second, so that nothing falls between the two."""
        bell = Bell(self)
        for topic in topics:
            self._bells.setdefault(topic, set()).add(bell)
        try:
            yield bell
        finally:
            for topic in set(topics):
                self._bells[topic].remove(bell)
                if not self._bells[topic]:
                    del self._bells[topic]

    def listeners(self, topic: str) -> int:
        return len(self._bells.get(topic, ()))

    def publish(self, topics: Collection[str] | None) -> None:
        """Ring for these topics, or with None, for all."""
        for topic in self._bells if topics is None else topics:
            for bell in self._bells.get(topic, ()):
                bell.rung.set()

    def close(self) -> None:
        self.closed = True
        self.publish(None)
