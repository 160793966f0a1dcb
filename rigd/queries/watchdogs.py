"""Reading watchdog jobs."""

from rigctl.api.base import Page
from rigctl.api.watchdog import Job, ListJobs, WatchdogApi
from rigd.domain import watchdogs
from rigd.model.watchdog import Watchdog
from rigd.queries.context import Context, cursor_numbers, handler, page


@handler(WatchdogApi.list)
async def list_jobs(cx: Context, request: ListJobs) -> Page[Job]:
    [after] = cursor_numbers(request, 1) or [0]
    running = "" if request.all else "AND state = 'running'"
    found = await cx.store.find(
        Watchdog,
        f"(rig = :rig OR :rig IS NULL) AND no > :after {running} ORDER BY no LIMIT :limit",
        rig=cx.rig,
        after=after,
        limit=request.limit + 1,
    )
    return page(found, request, watchdogs.shown, lambda job: [job.no])
