"""The one writer. It takes whatever jobs are waiting and commits them together.

Callers hear back, and waiters wake, only after the commit. Where the engine takes offers, a batch
that memory can decide is offered, and the next is decided while that one is being committed.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec import Struct

from rigctl.errors import RigError, Unavailable
from rigd.model.head import Head
from rigd.store.decider import Decider
from rigd.store.engine import Commit, Engine, Session
from rigd.store.hub import Hub, stopping
from rigd.store.jobs import HEAVY_BYTES, Job, are_heavy, internal_error
from rigd.store.tx import Tx

BATCH_JOBS = 1000
GATHERED_JOBS = 64
TURNS_TO_ARRIVE = 3
QUEUED_JOBS = 20_000
HALVED_JOBS = 8  # fewer are not worth two commits


class Ticket(Struct):
    jobs: Sequence[Job]
    done: asyncio.Future[None]


class Writer:
    def __init__(
        self, engine: Engine, hub: Hub, decider: Decider, on_commit: Callable[[Head], None]
    ) -> None:
        self._engine = engine
        self._hub = hub
        self._decider = decider
        self._on_commit = on_commit
        self._queue: deque[Ticket] = deque()
        self._queued_jobs = 0
        self._in_flight = 0  # offers
        self._turned_down: list[Ticket] = []
        self._stirred = asyncio.Event()  # by a new ticket, or an offer that has landed
        self._task: asyncio.Task[None] | None = None
        self._closed = False
        self.turn = asyncio.Lock()  # while somebody else holds it, no batch starts

    @property
    def overlaps(self) -> bool:
        """Whether two batches at a time now commit sooner than one of twice the size."""
        offers = self._engine.offers
        return bool(offers and offers.open and offers.overlap and self._decider.trusting)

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
        self._stirred.set()
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return ticket.done

    async def write[T](self, run: Callable[[Tx], T], *, heavy: bool = False) -> T:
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
            while self._queue or self._in_flight:
                if not self._queue or self._in_flight > self.overlaps:
                    await self._stir()
                    continue
                await self._let_arrivals_in()
                tickets = self._take()
                jobs = [job for ticket in tickets for job in ticket.jobs]
                if jobs and self._offer(tickets, jobs):
                    continue
                if self._in_flight:
                    self._put_back(tickets)
                    while self._in_flight:
                        await self._stir()
                    continue
                if jobs:
                    async with self.turn:
                        await self._commit(jobs)
                _answer(tickets)
        finally:
            self._task = None

    async def _stir(self) -> None:
        self._stirred.clear()
        await self._stirred.wait()

    async def _let_arrivals_in(self) -> None:
        """Give requests that have reached the daemon the turns of the loop that they need to queue.

        This never waits for time to pass, so a lone caller loses nothing.
        """
        await asyncio.sleep(0)  # even a full queue must not starve the loop
        quiet, enough = 1, HALVED_JOBS if self.overlaps else GATHERED_JOBS
        while quiet < TURNS_TO_ARRIVE and self._queued_jobs < enough:
            before = self._queued_jobs
            await asyncio.sleep(0)
            quiet = 0 if self._queued_jobs > before else quiet + 1

    def _take(self) -> list[Ticket]:
        tickets, count, enough = [], 0, BATCH_JOBS
        if not self._in_flight and self._queued_jobs >= HALVED_JOBS and self.overlaps:
            enough = min(enough, self._queued_jobs // 2)  # so that the database starts sooner
        while self._queue and count < enough:
            ticket = self._queue.popleft()
            self._queued_jobs -= len(ticket.jobs)
            if not ticket.done.cancelled():  # a caller that has left must not claim work
                tickets.append(ticket)
                count += len(ticket.jobs)
        return tickets

    def _put_back(self, tickets: Sequence[Ticket]) -> None:
        self._queue.extendleft(reversed(tickets))
        self._queued_jobs += sum(len(ticket.jobs) for ticket in tickets)

    def _offer(self, tickets: list[Ticket], jobs: Sequence[Job]) -> bool:
        offers = self._engine.offers
        if not (offers and offers.open) or self.turn.locked() or are_heavy(jobs):
            return False
        if not (offer := self._decider.guess(jobs)):
            return False
        try:
            offers.make(offer, partial(self._landed, tickets, offer.commit))
        except Exception:  # a value that cannot be sent; under the lock, only its job will fail
            self._decider.forget()
            return False
        self._in_flight += 1
        return True

    def _landed(self, tickets: list[Ticket], commit: Commit, outcome: bool | Unavailable) -> None:
        self._in_flight -= 1
        self._stirred.set()
        if outcome is True:
            _answer(tickets)
            self._committed(commit.head, commit.topics)
            return
        self._decider.forget()
        if outcome is False:
            self._turned_down += tickets
        else:
            self._decider.cut_off_at = self._decider.cut_off_at or commit.head.alive_at
            _fail([job for ticket in tickets for job in ticket.jobs], outcome)
            _answer(tickets)
        if not self._in_flight:  # only now, so that they keep their order
            self._put_back(self._turned_down)
            self._turned_down = []

    async def _commit(self, jobs: Sequence[Job]) -> None:
        decider, commit = self._decider, None
        began = decider.now()

        def decide(session: Session) -> Commit | None:
            nonlocal commit
            return (commit := decider.decide(jobs, session))

        try:
            await self._engine.transact(decide, heavy=are_heavy(jobs))
        except Exception as error:
            decider.forget()
            if isinstance(error, Unavailable):
                decider.cut_off_at = decider.cut_off_at or began
            elif len(jobs) > 1:
                # The database rejected something. Only the job to blame should fail.
                for job in jobs:
                    await self._commit([job])
                return
            _fail(jobs, error if isinstance(error, RigError) else internal_error(error))
            return
        decider.cut_off_at = None
        self._committed(decider.head, commit.topics if commit else ())

    def _committed(self, head: Head, topics: Collection[str]) -> None:
        self._hub.publish(topics)
        self._on_commit(head)


def _fail(jobs: Sequence[Job], failure: RigError) -> None:
    for job in jobs:
        job.outcome = failure


def _answer(tickets: Sequence[Ticket]) -> None:
    for ticket in tickets:
        if not ticket.done.done():
            ticket.done.set_result(None)
