"""Several workers on one line of rows, until nothing more can come of it."""

import signal
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

from msgspec import Struct, structs

from rigctl.api.pool import LookAhead, PoolApi
from rigctl.api.queue import Claim, Claimed, QueueApi
from rigctl.work.display import Display
from rigctl.work.worker import GLANCE, Outcome, Plan, Worker

POLL = 1.0  # seconds that an idle worker lets pass before it asks again
HORIZON = 3600  # a row that is due later than the longest backoff is left for another run
RETURNS = 5  # releasing a row costs no attempt, so a command could do it for ever
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Tally(Struct):
    runs: Counter[str]
    nanos: int = 0
    signal: int | None = None
    last: Outcome | None = None


class Drain:
    def __init__(self, plan: Plan, claim: Claim, display: Display, *, follow: bool) -> None:
        self._plan, self._claim, self._display, self._follow = plan, claim, display, follow
        self._change = threading.Condition()
        self._busy = 0
        self._returned: Counter[str] = Counter()
        self.tally = Tally(Counter())

    def run(self, jobs: int) -> None:
        with self._stopping_on_signals(), ThreadPoolExecutor(jobs) as threads:
            workers = [threads.submit(self._work) for _ in range(jobs)]
            while wait(workers, POLL).not_done:
                self._display.refresh()
        for worker in workers:
            worker.result()

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        def stop(number: int, frame: object) -> None:
            self.tally.signal = number
            self._plan.stopping.set()

        # Under nohup, a hang-up stays ignored.
        heeded = [n for n in SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
        before = {number: signal.signal(number, stop) for number in heeded}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _work(self) -> None:
        try:
            with closing(Worker(self._plan, self._display.warn)) as worker:
                while not self._plan.stopping.is_set():
                    claim = structs.replace(self._claim, wait=POLL if self._follow else None)
                    claimed = worker.call(QueueApi.claim, claim)
                    if claimed.item:
                        self._handle(worker, claimed)
                    if claim.id or not (claimed.item or self._more_may_come(worker, claimed)):
                        return
        except BaseException:
            self._plan.stopping.set()  # the others release their rows
            raise

    def _handle(self, worker: Worker, claimed: Claimed) -> None:
        assert claimed.item is not None
        outcome = None
        with self._change:
            self._busy += 1
        try:
            self._display.started(claimed.item)
            if self._returned[claimed.item.id] < RETURNS:
                outcome = worker.work_on(claimed)
            else:
                outcome = worker.fail(claimed.item, f"the command released it {RETURNS} times")
            if outcome.kind == "moved" and outcome.item.state == "pending":
                self._returned[claimed.item.id] += 1
        finally:
            with self._change:
                self._busy -= 1
                if outcome:
                    self.tally.runs[outcome.kind] += 1
                    self.tally.nanos += outcome.nanos
                    self.tally.last = outcome
                self._change.notify_all()
        self._display.ended(claimed.item, outcome)

    def _more_may_come(self, worker: Worker, claimed: Claimed) -> bool:
        """Whether to claim again. If so, it first waits for that to be worth it."""
        if self._follow:
            self._display.idle(str(claimed.detail))
            return True
        if claimed.reason == "paused":
            return False
        with self._change:
            if self._busy:  # a command may add rows, fail, or meet a dependency
                self._change.wait(POLL)
                return True
        crew = self._plan.crew
        ahead = worker.call(PoolApi.look_ahead, LookAhead(crew.source))
        soon = ahead.due_in is not None and ahead.due_in <= HORIZON
        if ahead.ready or self._busy:
            return True
        if soon:
            self._display.idle("a row is not due yet")
        elif crew.pool and ahead.claimed:  # if their holders are dead, they will come back
            self._display.idle("other workers hold the last rows")
        else:
            return False
        self._plan.stopping.wait(min(POLL, max(ahead.due_in or 0, GLANCE)) if soon else POLL)
        return True
