"""The store as the rest of the daemon uses it: committed state to read, and the writer."""

from collections.abc import Callable
from typing import Any

from rigd.config import Config
from rigd.model import head
from rigd.model.head import Head
from rigd.model.record import Record
from rigd.model.roster import Roster
from rigd.model.seat import Seat
from rigd.store.decider import Decider
from rigd.store.engine import Engine, Row
from rigd.store.hub import Hub
from rigd.store.tx import Tx
from rigd.store.writer import Writer


class Store:
    def __init__(
        self,
        engine: Engine,
        config: Config,
        clock: Callable[[], int] | None,
        prologue: Callable[[Tx], None],
    ) -> None:
        self.engine = engine
        self.hub = Hub()
        self._decider = Decider(config, clock, prologue)
        self.writer = Writer(engine, self.hub, self._decider, self._committed)
        self.after_commit: list[Callable[[Head], None]] = []
        self._head: Head | None = None
        self._roster = Roster((), -1)

    async def open(self) -> None:
        await self.engine.open(self.hub.publish)

    async def close(self) -> None:
        self.hub.close()
        await self.writer.close()
        await self.engine.close()

    def _committed(self, head: Head) -> None:
        self._head = head
        for listener in self.after_commit:
            listener(head)

    def now(self) -> int:
        return self._decider.now()

    async def rows(self, sql: str, /, **params: Any) -> list[Row]:
        return await self.engine.read(sql, params)

    async def find[R: Record](self, kind: type[R], where: str, /, **params: Any) -> list[R]:
        rows = await self.rows(f"SELECT {kind.columns()} FROM {kind.table} WHERE {where}", **params)
        return [kind(*row) for row in rows]

    async def head(self) -> Head:
        if self._head is None or self.engine.shared:
            [counters] = await self.rows(f"SELECT {head.COLUMNS} FROM head")
            return Head(*counters)
        return self._head

    async def roster(self) -> Roster:
        seq = (await self.head()).roster_seq
        if self._roster.seq != seq:
            self._roster = Roster(await self.find(Seat, "TRUE"), seq)
        return self._roster
