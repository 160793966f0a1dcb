"""`GET /metrics`, for Prometheus. Requests only add to plain counts; a scrape does the rest."""

from collections.abc import Iterable
from itertools import accumulate
from types import SimpleNamespace

from aiohttp import web
lazy from prometheus_client import PROCESS_COLLECTOR, Metric
lazy from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
lazy from prometheus_client.exposition import choose_encoder
lazy from prometheus_client.utils import floatToGoString

from rigctl import __version__
from rigctl.api.item import OPEN_STATES
from rigd.model.item import READY
from rigd.queries.context import Service
from rigd.queries.traffic import BUCKETS
from rigd.server.web import SERVICE

routes = web.RouteTableDef()

OPEN = "FROM item WHERE closed_at IS NULL"
# Each gauge's help, labels and query. None reads history, so a scrape costs the same for ever.
GAUGES: dict[str, tuple[str, tuple[str, ...], str]] = {
    "open_rows": (
        "Open rows.",
        ("rig", "state"),
        f"SELECT rig, state, count(*) {OPEN} GROUP BY rig, state",
    ),
    "overdue_rows": (
        "Rows in progress that are past their deadline.",
        ("rig",),
        f"SELECT rig, count(*) {OPEN} AND state = 'in-progress' AND deadline <= :now GROUP BY rig",
    ),
    "escalated_rows": (
        "Open rows that have started up the ladder.",
        ("rig",),
        f"SELECT rig, count(*) {OPEN} AND rung > 0 GROUP BY rig",
    ),
    "person_waits": (
        "Rows that wait on a person's decision.",
        ("rig",),
        "SELECT rig, count(*) FROM item WHERE wait_kind = 'person' GROUP BY rig",
    ),
    "oldest_ready_seconds": (
        "The age of the oldest row that could be claimed now.",
        ("rig",),
        f"SELECT rig, (:now - min(created_at)) / 1000 {OPEN} AND lane = {READY} GROUP BY rig",
    ),
    "undelivered_notices": (
        "Notices that their seat has not been shown.",
        ("seat",),
        "SELECT seat, count(*) FROM notice WHERE delivered_at = 0 GROUP BY seat",
    ),
}


async def _of_work(service: Service) -> list[Metric]:
    store = service.store
    head, rigs = await store.head(), (await store.roster()).rigs()
    families: list[Metric] = [
        CounterMetricFamily("rigd_events", "Events in history.", head.seq),
        CounterMetricFamily("rigd_rows", "Rows ever opened.", head.item_no),
        CounterMetricFamily("rigd_commits", "Commits to the store.", head.commits),
    ]
    # A series that reads zero must not vanish, or graphs and alerts would lose it.
    zeros: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("rig",): [(rig,) for rig in rigs],
        ("rig", "state"): [(rig, state) for rig in rigs for state in OPEN_STATES],
    }
    for name, (help, labels, sql) in GAUGES.items():
        values = dict.fromkeys(zeros.get(labels, ()), 0)
        values |= {row[:-1]: row[-1] for row in await store.rows(sql, now=store.now())}
        gauge = GaugeMetricFamily(f"rigd_{name}", help, labels=labels)
        for key, value in values.items():
            gauge.add_metric(key, value)
        families.append(gauge)
    return families


def _of_daemon(service: Service) -> Iterable[Metric]:
    about = {"version": __version__, "engine": service.store.engine.dialect}
    yield InfoMetricFamily("rigd", "The daemon's version and engine.", about)
    errors = CounterMetricFamily("rigd_errors", "Calls refused or failed.", labels=["code"])
    for code, count in sorted(service.traffic.errors.items()):
        errors.add_metric([code], count)
    yield errors
    times = HistogramMetricFamily("rigd_request_seconds", "Time to answer.", labels=["route"])
    for route, counts in sorted(service.traffic.counts.items()):
        buckets = list(zip(map(floatToGoString, BUCKETS), accumulate(counts), strict=True))
        times.add_metric([route], buckets, service.traffic.seconds[route])
    yield times
    yield from PROCESS_COLLECTOR.collect()


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    service = request.app[SERVICE]
    families = [*await _of_work(service), *_of_daemon(service)]
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    body = encode(SimpleNamespace(collect=lambda: families))
    return web.Response(body=body, headers={"Content-Type": content_type})
