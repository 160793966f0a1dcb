"""Throughput and waiting time, from the rows of the view `flow`."""

from collections.abc import Iterator
from datetime import datetime
from math import ceil
from statistics import median

from aiohttp import web
from msgspec import Struct

from rigctl.durations import milliseconds
from rigd.board.site.frame import page
from rigd.board.site.render import as_time
from rigd.board.site.visit import Record, Routes, Visit
from rigd.model.times import moment, to_ms

routes = Routes()

LATEST = 1000
BARS = 48
# Round spans of time, for a bar's width and for the top of an axis. Each has a round half.
ROUND = "2s 10s 30s 1m 2m 6m 10m 20m 30m 1h 2h 4h 6h 12h 1d 2d 4d 14d 30d"
SPANS = [milliseconds(span, "span") for span in ROUND.split()]


def rounded_up(span: float) -> int:
    return next((whole for whole in SPANS if whole >= span), ceil(span))


class Bar(Struct):
    start: datetime
    succeeded: int = 0
    passed_on: int = 0
    unsuccessful: int = 0
    waits: list[int] = []

    @property
    def closed(self) -> int:
        return self.succeeded + self.passed_on + self.unsuccessful

    @property
    def usual_wait(self) -> float:
        return median(self.waits)

    def add(self, row: Record) -> None:
        self.succeeded += row["outcome"] == "succeeded"
        self.passed_on += row["outcome"] == "passed on"
        self.unsuccessful += row["outcome"] == "unsuccessful"
        if row["waited_ms"] is not None:
            self.waits.append(row["waited_ms"])


class Plot(Struct):
    step: int
    bars: list[Bar]
    total: Bar

    @property
    def most_closed(self) -> int:
        """The top of an axis: a round number with a whole half."""
        most = max(bar.closed for bar in self.bars)
        tops: Iterator[int] = (
            top * 10**power for power in range(9) for top in (2, 4, 6, 8, 10, 12, 16)
        )
        return next(top for top in tops if top >= most)

    @property
    def longest_wait(self) -> int:
        return rounded_up(max(self.total.waits, default=0))


def plot_of(rows: list[Record], now: int) -> Plot:
    """Bars that reach from the oldest of these rows to now, in the least step that allows."""
    times = [to_ms(as_time(row["closed_at"]), "closed_at") for row in rows]
    oldest, now = min(times), max(now, *times)
    step = rounded_up((now - oldest) / BARS)
    first = oldest // step
    bars = [Bar(moment(place * step)) for place in range(first, now // step + 1)]
    total = Bar(moment(oldest))
    for time, row in zip(times, rows, strict=True):
        bars[time // step - first].add(row)
        total.add(row)
    return Plot(step, bars, total)


@routes.visited("/flow")
async def flow(visit: Visit) -> web.Response:
    found = await visit.view("flow", LATEST, visit.asked("rig"))
    now = visit.cx.store.now()
    plot = plot_of(found.rows, now) if found.rows else None
    return await page(visit, "flow.html", plot=plot)
