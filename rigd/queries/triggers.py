"""Views with `--notify`: each is run again after changes, and its seat hears of new ids."""

import asyncio
from contextlib import suppress
from functools import partial

from rigctl.api import limits
from rigctl.errors import Invalid, RigError, too_large
from rigd.domain import views
from rigd.model.view import CustomView
from rigd.queries.context import Service, background
from rigd.queries.sandbox import Runner, arguments, require_values
from rigd.store.hub import EVENTS
from rigd.store.sandbox import statement

PAUSE = 0.5  # seconds between runs of a view, which merges a burst into one wake
REST = 4  # and at least this many times as long as its last run took
LONGEST_REST = 10


async def rest(began: float, at_most: float) -> None:
    """Keep what runs views again and again to a small share of one core."""
    took = asyncio.get_running_loop().time() - began
    await asyncio.sleep(min(at_most, max(PAUSE, REST * took)))


async def current_ids(service: Service, view: CustomView) -> dict[str, str]:
    seat = (await service.store.roster()).heir(str(view.notify)).id
    params = require_values(arguments(view, None, view.notify_rig, seat, service.store.now()))
    sql = f"SELECT found.id FROM (\n{statement.trimmed(view.definition)}\n) AS found"
    _, rows = await service.part(Runner).run(sql, params, limits.PAGE + 1)
    if len(rows) > limits.PAGE:
        raise too_large("a view that notifies", limits.PAGE, "rows", "narrow it, such as by time")
    return views.digests([id for (id,) in rows])


def _lacking_login(service: Service) -> set[str]:
    return set()


def _is_worth_telling(service: Service, view: CustomView, error: RigError) -> bool:
    """A daemon with no login says so only once, as another may keep finding the view well."""
    if error.code != "views_not_set_up":
        return isinstance(error, Invalid)
    told = service.part(_lacking_login)
    first = view.id not in told
    told.add(view.id)
    return first


async def evaluate(service: Service, id: str) -> None:
    """Run a view that notifies, and store what is new in it."""
    store = service.store
    while found := await store.find(CustomView, "id = :id AND notify IS NOT NULL", id=id):
        [view] = found
        try:
            ids = await current_ids(service, view)
        except RigError as error:
            if not view.failing and _is_worth_telling(service, view, error):
                await store.writer.write(partial(views.report_failure, view, error.code))
            return
        if views.as_seen(ids) == view.seen and not view.failing:
            return
        if await store.writer.write(partial(views.observe, view, ids)):
            return


async def _follow(service: Service, id: str) -> None:
    hub = service.store.hub
    with suppress(RigError), hub.listen(EVENTS) as bell:
        while True:
            began = asyncio.get_running_loop().time()
            with suppress(RigError):  # the store is away, and the next round will do
                await evaluate(service, id)
            await rest(began, LONGEST_REST)
            await bell.wait(service.config.pulse_ms / 1000)  # a view can change by time alone


@background
async def follow_triggers(service: Service) -> None:
    """Keep one task for each view that notifies, so that a slow one does not hold up the rest."""
    store = service.store
    tasks: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        with suppress(RigError), store.hub.listen(views.TOPIC) as bell:
            while True:
                try:
                    rows = await store.rows("SELECT id FROM custom_view WHERE notify IS NOT NULL")
                except RigError:
                    await bell.wait(1)
                    continue
                wanted = {id for (id,) in rows}
                for id in tasks.keys() - wanted:
                    tasks.pop(id).cancel()
                for id in wanted - tasks.keys():
                    tasks[id] = group.create_task(_follow(service, id))
                await bell.wait()
