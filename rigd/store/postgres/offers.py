"""Offers: a whole batch as one message, sent from the event loop, which does not wait for it."""

import asyncio
from collections import deque
from concurrent.futures import Executor
from time import perf_counter

import psycopg
from msgspec import Struct

from rigctl.errors import Unavailable
from rigd.store.engine import Landed, Offer
from rigd.store.postgres.session import PostgresSession
from rigd.store.postgres.writes import statements_for

# Two batches cost one sync more than one, and gain the time that it takes to decide one of them.
# Times are counted in rows decided, so that they hold on a fast machine and a slow one.
QUICK = 100  # what a commit may take for that to pay, besides the time for its rows
ROW_TIME = 2


class Flight(Struct):
    landed: Landed
    rows: int
    deciding: float  # the seconds that it took to decide a row
    began: float  # when the database could turn to it


class PostgresOffers:
    """It has the session's connection from `resume` until `suspend`."""

    def __init__(self, session: PostgresSession, thread: Executor) -> None:
        self.open = False
        self.overlap = False
        self._session = session
        self._thread = thread
        self._loop = asyncio.get_running_loop()
        self._flights: deque[Flight] = deque()
        self._socket: int | None = None
        self._commit_time: float = QUICK  # a running average

    def resume(self) -> None:
        if not self._session.closed:
            # Even while idle, so that nothing is offered to a connection that has died.
            self._socket, self.open = self._session.pipeline.socket, True
            self._loop.add_reader(self._socket, self._receive)

    def suspend(self) -> None:
        if self._socket is not None:
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        self._socket, self.open = None, False

    def make(self, offer: Offer, landed: Landed) -> None:
        session, commit = self._session, offer.commit
        message = [session.receipt.sign(commit, len(self._flights), offer.now)]
        for sql, params in offer.empty:
            check = f"SELECT rigd_decide_again() FROM ({sql}) AS found"
            message.append(session.statement(check, params))
        message += statements_for(commit.writes)
        message += session.notice_of(commit)
        rows, now = 1 + sum([len(write.rows) for write in commit.writes]), perf_counter()
        self._flights.append(Flight(landed, rows, (now - offer.begun) / rows, now))
        try:
            if not session.pipeline.send(message):
                self._loop.add_writer(session.pipeline.socket, self._send_rest)
        except psycopg.Error as error:
            self._lost(error)

    def _send_rest(self) -> None:
        pipeline = self._session.pipeline
        try:
            if pipeline.flush():
                self._loop.remove_writer(pipeline.socket)
        except psycopg.Error as error:
            self._lost(error)
        else:
            self._receive()  # libpq reads while it sends

    def _receive(self) -> None:
        try:
            answers = self._session.pipeline.receive()
        except psycopg.Error as error:
            self._lost(error)
            return
        for answer in answers:
            flight = self._flights.popleft()
            if answer.error:
                self.open = False
            else:
                self._session.committed()
                self._time(flight)
            flight.landed(not answer.error)

    def _time(self, flight: Flight) -> None:
        now = perf_counter()
        took = min((now - flight.began) / flight.deciding - flight.rows * ROW_TIME, 4 * QUICK)
        self._commit_time += (took - self._commit_time) / 16
        self.overlap = self._commit_time < QUICK
        if self._flights:
            self._flights[0].began = now

    def _lost(self, error: psycopg.Error) -> None:
        self.suspend()
        self._session.close()
        if self._flights:
            asking = self._loop.run_in_executor(self._thread, self._session.committed_before, error)
            asking.add_done_callback(self._traced)

    def _traced(self, asking: asyncio.Future[int]) -> None:
        unknown = asking.exception()
        assert unknown is None or isinstance(unknown, Unavailable)
        for place in range(len(self._flights)):
            self._flights.popleft().landed(unknown or place < asking.result())
