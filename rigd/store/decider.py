"""Deciding a batch: under the lock, or on a guess that the store is as the last batch left it."""

from collections.abc import Callable, Hashable, Sequence
from time import perf_counter, time_ns
from typing import Any

from rigctl.errors import RigError, Unavailable
from rigd.config import Config
from rigd.model.head import Head
from rigd.model.record import Record
from rigd.store.engine import Commit, Locked, Offer, Params, Query, Row, Session, Write
from rigd.store.forfeit import Forfeit
from rigd.store.hub import EVENTS
from rigd.store.jobs import Job
from rigd.store.tx import Cache, Lookup, Tx

Needs = dict[type[Record] | Lookup, list[Any]]

DOUBT = 8  # after a batch that could not have been guessed, this many take the lock
SHY = 64  # after a job needed a query, this many batches that hold its kind take the lock
TRUST = 1000  # ms for which a reading of the database's clock serves


class MustAsk(BaseException):
    """Memory is not enough. It is no `Exception`, as no rule has failed or is to be undone."""


class NoSession:
    """A session that can ask nothing."""

    def lock(self, reads: Sequence[Query]) -> Locked:
        raise MustAsk

    def rows(self, sql: str, params: Params) -> list[Row]:
        raise MustAsk

    def write(self, writes: Sequence[Write]) -> None:
        raise MustAsk


class Decider:
    def __init__(
        self, config: Config, clock: Callable[[], int] | None, prologue: Callable[[Tx], None]
    ) -> None:
        """`prologue` runs ahead of each batch's jobs. `clock` replaces every other clock."""
        self._config = config
        self._clock = clock
        self._prologue = prologue
        self._cache = Cache()
        self._skew = 0  # the database's clock less ours
        self._locked_at = 0
        self._doubt = 0
        self._shy: dict[Hashable, int] = {}
        self.cut_off_at: int | None = None  # since when no write has been possible

    def now(self) -> int:
        return self._clock() if self._clock else time_ns() // 1_000_000 + self._skew

    @property
    def head(self) -> Head:
        """As the last batch left it."""
        assert self._cache.head
        return self._cache.head

    @property
    def trusting(self) -> bool:
        """Whether the last few batches could have been guessed."""
        return not self._doubt

    def forget(self) -> None:
        """The last batch was not committed, so what it left in memory is wrong."""
        self._cache, self._doubt = Cache(), DOUBT

    def decide(self, jobs: Sequence[Job], session: Session) -> Commit | None:
        needs = self._missing(jobs)
        locked = session.lock([_query(*need) for need in needs.items()])
        if locked.now is not None:
            self._skew = locked.now - time_ns() // 1_000_000
        self._locked_at, self._doubt = self.now(), max(0, self._doubt - 1)
        if not self._cache.head or locked.head.commits != self._cache.head.commits:
            self._read_afresh(jobs, session, needs, locked)  # another daemon may have written
        tx = self._begin(jobs, session, needs, locked)
        commit = self._run(tx, jobs)
        if tx.surprised:
            self._doubt = DOUBT
        return commit

    def guess(self, jobs: Sequence[Job]) -> Offer | None:
        """Decide from memory alone, unless that cannot be done or is likely to be wrong."""
        head, now, begun = self._cache.head, self.now(), perf_counter()
        if self._doubt or head is None or not 0 <= now - self._locked_at < TRUST:
            return None
        if self._would_ask({job.kind for job in jobs}):
            return None
        if not all(isinstance(kind, str) for kind in self._missing(jobs)):
            return None
        # Less one, as both clocks were rounded when they were compared.
        at = None if self._clock else max(now - 1, head.alive_at)
        tx = self._begin(jobs, NoSession(), {}, Locked(head, at, []))
        tx.guessing = True
        try:
            commit = self._run(tx, jobs)
        except MustAsk, Exception:  # a bug is for the run under the lock to meet and report
            if not tx.untouched:
                self.forget()
            return None
        doubtful: Needs = {}
        for lookup, key in tx.assumed:
            doubtful.setdefault(lookup, []).append(key)
        empty = [_query(*need) for need in doubtful.items()]
        return Offer(commit, empty, at, begun) if commit else None

    def _would_ask(self, kinds: set[Hashable]) -> bool:
        """A guess that fails halfway costs all that is in memory, so few are worth trying."""
        shy = [kind for kind in kinds if self._shy.get(kind)]
        for kind in shy:
            self._shy[kind] -= 1
        return bool(shy) or None in kinds

    def _read_afresh(
        self, jobs: Sequence[Job], session: Session, needs: Needs, locked: Locked
    ) -> None:
        if self._cache.head:
            self._doubt = DOUBT
        self._cache.drop_records()
        for kind, keys in self._missing(jobs).items():
            if keys != needs.get(kind):
                position = list(needs).index(kind) if kind in needs else len(needs)
                needs[kind] = keys
                locked.results[position : position + 1] = [session.rows(*_query(kind, keys))]

    def _begin(self, jobs: Sequence[Job], session: Session, needs: Needs, locked: Locked) -> Tx:
        now = self.now() if self._clock or locked.now is None else locked.now
        tx = Tx(session, locked.head, now, self._config, self._cache, len(jobs))
        tx.alone, tx.cut_off_at = locked.alone, self.cut_off_at
        for (kind, keys), rows in zip(needs.items(), locked.results, strict=True):
            if not isinstance(kind, str):
                tx.adopt(kind, rows)
                continue
            tx.found[kind] = found = dict.fromkeys(keys)
            for row in rows:
                found[row[0]], tx.surprised = row, True
        return tx

    def _run(self, tx: Tx, jobs: Sequence[Job]) -> Commit | None:
        self._prologue(tx)
        for job in jobs:
            try:
                job.outcome = tx.run(job.run)
            except MustAsk:
                self._shy[job.kind] = SHY
                raise
            except Unavailable:
                raise  # the transaction itself is in doubt
            except RigError as refusal:
                job.outcome = refusal.with_traceback(None)
                if isinstance(refusal, Forfeit):
                    tx.run(refusal.consequence)
        if tx.head.seq > tx.first_head.seq:
            tx.wake(EVENTS)
        commit = tx.finish()
        self._cache.head = commit.head if commit else tx.first_head
        return commit

    def _missing(self, jobs: Sequence[Job]) -> Needs:
        """What the jobs announced, and memory lacks. It is read with one query for each kind."""
        cached = self._cache.records
        needs: Needs = {}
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
