"""One worker: it runs the command on a row that it has claimed, and records what came of that."""

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, json

from rigctl import wire
from rigctl.api.base import Op, Request
from rigctl.api.item import Item, Transition
from rigctl.api.pool import Crew, NoCost, PoolApi
from rigctl.api.queue import (
    Claimed,
    Complete,
    Fail,
    Heartbeat,
    QueueApi,
    Show,
    Transitions,
    Unclaim,
)
from rigctl.client import Client
from rigctl.errors import Conflict, Denied, Invalid, NotFound, RigError, Unavailable
from rigctl.work import evidence, output
from rigctl.work.commands import Ended, Keeper
from rigctl.work.prompt import prompt_for

LONGEST_BEAT = 2.0  # seconds; it is also how long a command may go on after its claim is lost
GLANCE = 0.05
PATIENCE = 120.0  # seconds to wait for a daemon that is away, rather than drop a finished run
SALVAGE = (sys.executable, "-P", "-m", "rigctl.work.salvage")
BAD_ENDS = ("failed", "exhausted", "denied", "expired", "revoked")


class Plan(Struct):
    crew: Crew
    command: tuple[str, ...]
    name: str  # the start of each worker's name
    timeout: float | None
    logs: Path | None
    stopping: threading.Event


class Outcome(Struct):
    """`kind` is done, failed, retried, moved (by the command), lost or released."""

    item: Item
    kind: str
    detail: str | None = None
    seconds: float = 0
    nanos: int = 0


class Worker:
    def __init__(self, plan: Plan, warn: Callable[[str], None]) -> None:
        self._plan, self._warn = plan, warn
        self._pool = plan.crew.source if plan.crew.pool else None
        self._keeper = Keeper()
        self._enlist()

    def _enlist(self) -> None:
        self.name = f"{self._plan.name}-{os.urandom(4).hex()}"
        self._client = Client(self._plan.crew.seat, worker=self.name)

    def close(self) -> None:
        self._keeper.close()
        self._client.close()

    def call[Reply](self, op: Op[..., Reply], request: Request) -> Reply:
        """A request keeps its idempotency key, so however often it is sent, it counts once."""
        give_up_at = time.monotonic() + PATIENCE
        while True:
            try:
                return self._client.call(op, request)
            except Unavailable:
                if time.monotonic() > give_up_at or self._plan.stopping.wait(1):
                    raise

    def work_on(self, claimed: Claimed) -> Outcome:
        assert claimed.item is not None
        item, started, cost_key = claimed.item, time.monotonic(), wire.automatic_key()
        with TemporaryDirectory(dir=self._keeper.folder, ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            try:
                ended = self._run(item, claimed.task_prompt, folder, cost_key)
            except OSError as error:  # in writing its input
                ended = Ended(fault=error.strerror)
            nanos = self._record_cost(item, ended, folder / "usage.json", cost_key)
            self._keeper.settled()
            try:
                outcome = self._settle(item, ended, folder)
            except (Conflict, Denied) as refusal:
                outcome = self._no_longer_held(item, refusal)
        self._keep_logs(item, ended)
        if outcome.kind == "lost":  # or its next claim of that row would look like this one
            self._client.close()
            self._enlist()
        if ended.fault:
            raise NotFound("not_found", f"cannot run {self._plan.command[0]}: {ended.fault}")
        outcome.seconds, outcome.nanos = time.monotonic() - started, nanos
        return outcome

    def _run(self, item: Item, task: str | None, folder: Path, cost_key: str) -> Ended:
        plan, keeper = self._plan, self._keeper
        if plan.stopping.is_set():
            return Ended(stopped_by="stop")
        (folder / "artifacts").mkdir()
        (folder / "item.json").write_bytes(json.encode(item))
        (folder / "prompt").write_bytes(prompt_for(item, task, folder / "artifacts").encode())
        env = os.environ | {
            "RIG_SEAT": plan.crew.seat,
            "RIG_WORKER": self.name,
            "RIG_ITEM": item.id,
            "RIG_ATTEMPT": str(item.attempt),
            "RIG_ITEM_FILE": str(folder / "item.json"),
            "RIG_USAGE_FILE": str(folder / "usage.json"),
            "RIG_ARTIFACTS": str(folder / "artifacts"),
        }
        # A named seat keeps its row when a lease lapses, so there the command may go on.
        lease = _lease(item) if plan.crew.pool else None
        will = (*SALVAGE, cost_key, self._pool or "")
        keeper.start(plan.command, env, folder / "prompt", plan.timeout, lease, will=will)
        pace = _pace(item)
        beat_at, ours = time.monotonic() + pace, True
        while (ended := keeper.wait(GLANCE)) is None:
            if plan.stopping.is_set():
                keeper.stop()
            elif time.monotonic() >= beat_at:
                beat_at = time.monotonic() + pace
                try:
                    ours = ours and self._heartbeat(item)
                    keeper.beat()
                except Unavailable:
                    pass  # the keeper ends the command if this lasts for a whole lease
                except RigError:
                    keeper.stop()
        return ended

    def _heartbeat(self, item: Item) -> bool:
        """False once the command has moved its own row, and so may finish in peace."""
        try:
            self._client.queue.heartbeat(item.id, attempt=item.attempt)
        except Conflict, Denied:
            if not self._moved_by_command(item):
                raise
            return False
        return True

    def _history(self, item: Item) -> list[Transition]:
        """What has happened to the row since this worker claimed it."""
        entries: list[Transition] = []
        request = Transitions(item.id, limit=1000)
        while True:
            page = self.call(QueueApi.transitions, request)
            for entry in page.items:
                claim = entry.kind in ("claimed", "taken-over") and entry.worker == self.name
                entries = [] if claim else [*entries, entry]
            if not page.truncated:
                return entries
            request.cursor = page.next_cursor

    def _moved_by_command(self, item: Item) -> bool | None:
        """Whether it was this worker that took the row out of progress. None if nobody has."""
        for entry in self._history(item):
            if entry.kind == "taken-over" or entry.state != "in-progress":
                return (entry.actor, entry.worker) == (self._plan.crew.seat, self.name)
        return None

    def _record_cost(self, item: Item, ended: Ended, usage_file: Path, key: str) -> int:
        """Before the row closes, so that a pool's summary and its next claim both count it."""
        try:
            cost = output.cost_of(ended, usage_file)
        except Invalid as error:
            self._warn(f"{item.id[-8:]}: no cost was recorded: {error.message}")
            cost = output.Cost()
        if report := cost.report(self._pool, item.id, key):
            self.call(PoolApi.budget_add, report)
        if (
            self._pool and cost.nanos is None and ended.code is not None
        ):  # with no code, it never ran
            succeeded = ended.code == 0 and not ended.stopped_by
            self.call(PoolApi.no_cost, NoCost(item.id, succeeded, self._pool))
        return cost.nanos or 0

    def _settle(self, item: Item, ended: Ended, folder: Path) -> Outcome:
        id, attempt = item.id, item.attempt
        now = self.call(QueueApi.heartbeat, Heartbeat(id, attempt=attempt)).item
        touched = now.state != item.state or now.updated_at != item.updated_at
        if touched and self._moved_by_command(item) is not None:
            # It was parked. Whoever claims it when it wakes gets the continuation.
            return Outcome(self.call(QueueApi.unclaim, Unclaim(id, attempt=attempt)).item, "moved")
        # A service manager signals the command too, and may reach it first.
        interrupted = ended.code and self._plan.stopping.is_set()
        if ended.fault or ended.stopped_by in ("stop", "lease") or interrupted:
            return self._release(item, ended.fault or "the runner stopped its command")
        error = output.error_of(ended)
        if ended.code == 0 and not ended.stopped_by:
            try:
                return self._complete(item, ended, folder / "artifacts")
            except (Conflict, Invalid) as refusal:
                error = f"exit 0, but {refusal.message}"
        return self.fail(item, error)

    def fail(self, item: Item, error: str) -> Outcome:
        failure = Fail(item.id, error, retry=True, attempt=item.attempt)
        return _outcome(self.call(QueueApi.fail, failure).item, "retried", item)

    def _release(self, item: Item, why: str) -> Outcome:
        # The note reaches the next run's prompt.
        release = Unclaim(item.id, attempt=item.attempt, note=f"A run was cut short: {why}")
        return Outcome(self.call(QueueApi.unclaim, release).item, "released")

    def _complete(self, item: Item, ended: Ended, artifacts: Path) -> Outcome:
        def carry_on() -> bool:
            self.call(QueueApi.heartbeat, Heartbeat(item.id, attempt=item.attempt))
            return not self._plan.stopping.is_set()

        if not evidence.hand_in(self._client, item, artifacts, _pace(item), carry_on):
            return self._release(item, "the runner stopped before its evidence was judged")
        done = Complete(item.id, output.result_of(ended), attempt=item.attempt)
        return Outcome(self.call(QueueApi.complete, done).item, "done")

    def _no_longer_held(self, item: Item, refusal: RigError) -> Outcome:
        by_command = self._moved_by_command(item)
        if by_command is None:
            raise refusal
        if by_command:
            return _outcome(self.call(QueueApi.show, Show(item.id)).item, "moved", item)
        return Outcome(item, "lost", refusal.message)

    def _keep_logs(self, item: Item, ended: Ended) -> None:
        if logs := self._plan.logs:
            for name, data in (("stdout", ended.stdout), ("stderr", ended.stderr)):
                path = logs / f"{item.id}.{item.attempt}.{name}"
                try:
                    path.write_bytes(data)
                except OSError as error:
                    self._warn(f"--logs: cannot write {path}: {error.strerror}")


def _lease(claimed: Item) -> float | None:
    ends = claimed.lease_expires_at
    return (ends - claimed.updated_at).total_seconds() if ends else None


def _pace(claimed: Item) -> float:
    """Seconds between heartbeats."""
    lease = _lease(claimed)
    return min(LONGEST_BEAT, lease / 4) if lease else LONGEST_BEAT


def _outcome(item: Item, otherwise: str, claimed: Item) -> Outcome:
    if item.closure_reason == "no-follow-on":
        return Outcome(item, "done")
    if item.state in BAD_ENDS or item.closure_reason == "denied":
        return Outcome(item, "failed", item.error)
    if item.failures > claimed.failures:
        return Outcome(item, "retried", item.error)
    return Outcome(item, otherwise)
