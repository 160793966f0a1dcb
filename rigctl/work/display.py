"""A runner's progress: a line for each run that ends, and on a terminal, a live view below."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

lazy from rich import live
lazy from rich.console import Group
lazy from rich.progress_bar import ProgressBar
lazy from rich.text import Text

from rigctl import money
from rigctl.api.item import Item
from rigctl.api.pool import Pool
from rigctl.cli import text
from rigctl.cli.pool import progress
from rigctl.durations import spell
from rigctl.errors import RigError
from rigctl.work.worker import Outcome

COLOURS = {"done": "green", "failed": "red", "retried": "yellow", "lost": "yellow"}


def line_for(claimed: Item, outcome: Outcome) -> str:
    facts = [f"{outcome.seconds:.1f}s" if outcome.seconds < 60 else spell(outcome.seconds * 1000)]
    if outcome.nanos:
        facts.append(money.spell(money.dollars(outcome.nanos)))
    if outcome.kind == "moved":
        facts.append(f"now {outcome.item.state}")
    line = f"{text.short(claimed.id)} {text.one_line(claimed.summary, 60)} ({', '.join(facts)})"
    if outcome.detail:  # how it ended, and its last words
        first, *more = outcome.detail.strip().splitlines()
        words = f"{first.partition(': ')[0]}: … {more[-1]}" if more else first
        line += f": {text.one_line(words, 200)}"
    return line


class Display:
    """Prints nothing but warnings, as `--json` wants."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: str | None = None

    @contextmanager
    def showing(self) -> Iterator[None]:
        yield

    def refresh(self) -> None:
        pass

    def started(self, item: Item) -> None:
        self._idle = None

    def ended(self, item: Item, outcome: Outcome) -> None:
        pass

    def idle(self, why: str) -> None:
        pass

    def warn(self, message: str) -> None:
        with self._lock:
            text.warn(text.one_line(f"rigctl: {message}"))


class Lines(Display):
    def _say(self, line: str) -> None:
        with self._lock:
            text.say(line)
            sys.stdout.flush()

    def ended(self, item: Item, outcome: Outcome) -> None:
        self._say(f"{outcome.kind:<8} {line_for(item, outcome)}")

    def idle(self, why: str) -> None:
        if why != self._idle:
            self._idle = why
            self._say(f"{'waiting':<8} {text.one_line(why)}")


class Ids(Lines):
    def ended(self, item: Item, outcome: Outcome) -> None:
        if outcome.kind == "done":
            self._say(item.id)

    def idle(self, why: str) -> None:
        pass


class Live(Display):
    """Users' words only ever enter it as `Text`, which has no markup."""

    def __init__(self, name: str, status: Callable[[], Pool | None]) -> None:
        super().__init__()
        self._name, self._status = name, status
        self._pool: Pool | None = None
        self._running: dict[str, tuple[Item, float]] = {}
        self._finished = 0
        self._live = live.Live(get_renderable=self._view, transient=True, refresh_per_second=4)

    @contextmanager
    def showing(self) -> Iterator[None]:
        self.refresh()
        with self._live:
            yield

    def refresh(self) -> None:
        with suppress(RigError):  # the workers report an outage
            self._pool = self._status()

    def started(self, item: Item) -> None:
        super().started(item)
        self._running[item.id] = item, time.monotonic()

    def ended(self, item: Item, outcome: Outcome) -> None:
        self._running.pop(item.id, None)
        self._finished += 1
        kind = f"{outcome.kind:<8} ", COLOURS.get(outcome.kind, "cyan")
        self._live.console.print(Text.assemble(kind, line_for(item, outcome)))

    def idle(self, why: str) -> None:
        self._idle = why

    def _view(self) -> Any:
        def line(words: str, style: str = "") -> Text:
            return Text(words, style, no_wrap=True, overflow="ellipsis")

        parts: list[Any] = []
        running = list(self._running.values())
        for item, since in running:
            age = spell((time.monotonic() - since) * 1000)
            parts.append(line(f"{age:>8} {text.short(item.id)} {text.one_line(item.summary)}"))
        if self._idle and not running:
            parts.append(line(f"waiting: {text.one_line(self._idle)}", "dim"))
        if pool := self._pool:
            closed = pool.done + pool.failed + pool.canceled + pool.passed_on
            total = closed + pool.pending + pool.claimed + pool.blocked
            parts += [line(f"{self._name}: {progress(pool)}", "bold"), ProgressBar(total, closed)]
        else:
            parts.append(
                line(f"{self._name}: {len(running)} running, {self._finished} ran", "bold")
            )
        return Group(*parts)
