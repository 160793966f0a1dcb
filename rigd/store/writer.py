"""The one writer. It takes whatever jobs are waiting and commits them together.

Callers hear back, and waiters wake, only after the commit.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct

from rigctl.errors import RigError, Unavailable
from rigd.config import Config
from rigd.model.head import Head
from rigd.model.record import Record
from rigd.store.engine import Commit, Engine, Query, Session
from rigd.store.forfeit import Forfeit
from rigd.store.hub import EVENTS, Hub, stopping
from rigd.store.tx import Cache, Lookup, Tx

log = logging.getLogger(__name__)
T = TypeVar("T")

BATCH_JOBS = 1000
GATHERED_JOBS = 64
TURNS_TO_ARRIVE = 3
HEAVY_BYTES = 256 << 10
QUEUED_JOBS = 20_000

# Something that a job will read: a record by its id, or a lookup's row by its key.
Need = tuple[type[Record] | Lookup, Any]


class Job(Struct):
    run: Callable[[Tx], Any]
    needs: Sequence[Need] = ()
    weight: int = 0  # about the size of its request, in bytes
    outcome: Any = None  # what `run` returned, or the RigError that it met


class Ticket(Struct):
    jobs: Sequence[Job]
    done: asyncio.Future[None]


def internal_error(error: Exception) -> RigError:
    log.error("unexpected error", exc_info=error)
    return RigError(
        "internal", f"the daemon hit a bug ({type(error).__name__})", "rigctl daemon logs"
    )


class Writer:
    def __init__(
        self,
        engine: Engine,
        hub: Hub,
        config: Config,
        clock: Callable[[], int] | None,
        prologue: Callable[[Tx], None],
        on_commit: Callable[[Head], None],
    ) -> None:
        """`prologue` runs ahead of each batch's jobs. `clock` replaces every other clock."""
        self._engine = engine
        self._hub = hub
        self._config = config
        self._clock = clock
        self._prologue = prologue
        self._on_commit = on_commit
        self._cache = Cache()
        self._skew = 0  # the database's clock less ours
        self._cut_off_at: int | None = None
        self._queue: deque[Ticket] = deque()
        self._queued_jobs = 0
        self._task: asyncio.Task[None] | None = None
        self._closed = False
        self.turn = asyncio.Lock()  # whoever holds it has the writing connection to itself

    def now(self) -> int:
        return self._clock() if self._clock else time.time_ns() // 1_000_000 + self._skew

    def submit(self, jobs: Sequence[Job]) -> asyncio.Future[None]:
        """Queue jobs to run in order. If the future is cancelled before they start, none runs."""
        if self._closed:
            raise stopping()
        if self._queued_jobs > QUEUED_JOBS:
            raise Unavailable("overloaded", "the daemon has too many writes waiting", "slow down")
        self._queued_jobs += len(jobs)
        loop = asyncio.get_running_loop()
        ticket = Ticket(jobs, loop.create_future())
        self._queue.append(ticket)
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return ticket.done

    async def write(self, run: Callable[[Tx], T], *, heavy: bool = False) -> T:
        job = Job(run, weight=HEAVY_BYTES * heavy)
        await self.submit([job])
        if isinstance(job.outcome, RigError):
            raise job.outcome
        return job.outcome  # type: ignore[no-any-return]

    async def close(self) -> None:
        self._closed = True
        if self._task:
            await self._task

    async def _drain(self) -> None:
        try:
            while self._queue:
                await self._let_arrivals_in()
                tickets = self._take()
                if jobs := [job for ticket in tickets for job in ticket.jobs]:
                    async with self.turn:
                        await self._commit(jobs)
                for ticket in tickets:
                    if not ticket.done.done():
                        ticket.done.set_result(None)
        finally:
            self._task = None

    async def _let_arrivals_in(self) -> None:
        """Give requests that have reached the daemon the turns of the loop that they need to queue.

        This never waits for time to pass, so a lone caller loses nothing.
        """
        await asyncio.sleep(0)  # even a full queue must not starve the loop
        quiet = 1
        while quiet < TURNS_TO_ARRIVE and self._queued_jobs < GATHERED_JOBS:
            before = self._queued_jobs
            await asyncio.sleep(0)
            quiet = 0 if self._queued_jobs > before else quiet + 1

    def _take(self) -> list[Ticket]:
        tickets, count = [], 0
        while self._queue and count < BATCH_JOBS:
            ticket = self._queue.popleft()
            self._queued_jobs -= len(ticket.jobs)
            if not ticket.done.cancelled():  # a caller that has left must not claim work
                tickets.append(ticket)
                count += len(ticket.jobs)
        return tickets

    async def _commit(self, jobs: Sequence[Job]) -> None:
        decided: list[Tx] = []
        heavy = len(jobs) > 200 or sum(job.weight for job in jobs) >= HEAVY_BYTES
        began = self.now()
        try:
            await self._engine.transact(partial(self._decide, jobs, decided), heavy=heavy)
        except Exception as error:
            self._cache = Cache()
            if isinstance(error, Unavailable):
                self._cut_off_at = self._cut_off_at or began
            elif len(jobs) > 1:
                # The database rejected something. Only the job to blame should fail.
                for job in jobs:
                    await self._commit([job])
                return
            failure = error if isinstance(error, RigError) else internal_error(error)
            for job in jobs:
                job.outcome = failure
            return
        [tx] = decided
        self._cut_off_at = None
        self._cache.commits = tx.head.commits
        self._hub.publish(tx.topics)
        self._on_commit(tx.head)

    def _decide(self, jobs: Sequence[Job], decided: list[Tx], session: Session) -> Commit | None:
        tx = self._begin(jobs, session)
        decided[:] = [tx]
        seq = tx.head.seq
        self._prologue(tx)
        for job in jobs:
            try:
                job.outcome = tx.run(job.run)
            except Unavailable:
                raise  # the transaction itself is in doubt
            except RigError as refusal:
                job.outcome = refusal.with_traceback(None)
                if isinstance(refusal, Forfeit):
                    tx.run(refusal.consequence)
        if tx.head.seq > seq:
            tx.wake(EVENTS)
        return tx.finish()

    def _begin(self, jobs: Sequence[Job], session: Session) -> Tx:
        """Take the lock, and read all that the jobs announced: one query for each kind."""
        needs = self._missing(jobs)
        locked = session.lock([_query(*need) for need in needs.items()])
        if locked.now is not None:
            self._skew = locked.now - time.time_ns() // 1_000_000
        if locked.head.commits != self._cache.commits:
            self._cache.records.clear()  # another daemon has written
            for kind, keys in self._missing(jobs).items():
                if keys != needs.get(kind):
                    position = list(needs).index(kind) if kind in needs else len(needs)
                    needs[kind] = keys
                    locked.results[position : position + 1] = [session.rows(*_query(kind, keys))]
        now = self.now() if self._clock or locked.now is None else locked.now
        tx = Tx(session, locked.head, now, self._config, self._cache, len(jobs))
        tx.alone, tx.cut_off_at = locked.alone, self._cut_off_at
        for (kind, keys), rows in zip(needs.items(), locked.results, strict=True):
            if isinstance(kind, str):
                tx.found[kind] = dict.fromkeys(keys) | {row[0]: row for row in rows}
            else:
                tx.adopt(kind, rows)
        return tx

    def _missing(self, jobs: Sequence[Job]) -> dict[type[Record] | Lookup, list[Any]]:
        cached = self._cache.records
        needs: dict[type[Record] | Lookup, list[Any]] = {}
        for job in jobs:
            for kind, key in job.needs:
                if isinstance(kind, str) or (kind.table, key) not in cached:
                    needs.setdefault(kind, []).append(key)
        return needs


def _query(kind: type[Record] | Lookup, keys: list[Any]) -> Query:
    if isinstance(kind, str):
        return kind, {"keys": keys}
    among = "id IN (SELECT value FROM each(:keys))"
    return f"SELECT {kind.columns()} FROM {kind.table} WHERE {among}", {"keys": keys}
