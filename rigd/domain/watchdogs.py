"""Recurring reminders, and the rows that are parked on them."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone_name

from rigctl.api.watchdog import Job, JobReply, RegisterJob, StopJob, WatchdogApi
from rigctl.durations import milliseconds, spell
from rigctl.errors import Denied, invalid
from rigd.domain import notices, opening, waits
from rigd.domain.lifecycle import mark, reschedule
from rigd.domain.notices import clip
from rigd.domain.rules import on_absence, on_due, rule
from rigd.model import ids
from rigd.model.item import Item
from rigd.model.seat import Notice
from rigd.model.times import maybe_moment
from rigd.model.watchdog import Watchdog
from rigd.store.tx import Tx

SHORTEST = 1000
CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def shown(job: Watchdog) -> Job:
    return Job(
        job.id,
        job.owner,
        job.target,
        job.message,
        spell(job.every) if job.every else None,
        job.cron,
        job.tz,
        job.state,
        maybe_moment(job.due_at),
        maybe_moment(job.fired_at),
    )


def next_run(job: Watchdog, now: int) -> int:
    """The first run after `now`. Runs that were missed are merged into the one just made."""
    if job.every:
        last = job.due_at or now
        return last + ((now - last) // job.every + 1) * job.every
    cron = str(job.cron)
    # cronsim, not APScheduler's trigger: it counts weekdays and summer time as crontab does.
    start = datetime.fromtimestamp(now // 1000, ZoneInfo(str(job.tz)))
    runs = (round(run.timestamp() * 1000) for run in CronSim(CRON_NAMES.get(cron, cron), start))
    # In the hour that the end of summer time repeats, the next run by the wall has passed.
    return next(run for run in runs if run > now)


@rule(WatchdogApi.register)
def register(tx: Tx, request: RegisterJob) -> JobReply:
    if (request.every is None) == (request.cron is None):
        raise invalid("give --every or --cron, and not both")
    if request.tz and not request.cron:
        raise invalid("--tz goes with --cron")
    rig = request.rig or tx.caller.rig
    target = tx.roster.resolve(request.target, rig)
    if target.kind == "pool":
        raise invalid(f"{target.id} is a pool, which cannot be reminded")
    every = None if request.every is None else milliseconds(request.every, "every")
    if every and every < SHORTEST:
        raise invalid("every must be at least 1s")
    if request.cron and len(CRON_NAMES.get(request.cron, request.cron).split()) != 5:
        raise invalid(f"cron: {request.cron!r} does not have five fields", "such as '0 9 * * 1'")
    no = tx.head.seq + 1
    fields = {
        "no": no,
        "rig": opening.rig_for(target, rig),
        "owner": tx.caller.seat,
        "target": target.id,
        "message": request.message,
        "every": every,
        "cron": request.cron,
        "tz": request.cron and (request.tz or get_localzone_name() or "UTC"),
    }
    job = tx.add(Watchdog, f"job-{ids.scatter(no, tx.head.salt)}", "registered", fields)
    try:
        due_at = next_run(job, tx.now)
    except CronSimError as error:
        raise invalid(f"cron: {request.cron!r}: {error}", "such as '0 9 * * 1'") from None
    except StopIteration:
        raise invalid(f"cron: {request.cron!r} never comes") from None
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise invalid(f"there is no time zone {job.tz!r}", "such as Europe/Oslo") from None
    tx.touch(job, due_at=due_at)
    return JobReply(shown(job))


def _parked_on(tx: Tx, job: Watchdog) -> list[Item]:
    return tx.find(Item, "wait_kind IS NOT NULL AND watchdog = :id", id=job.id)


@rule(WatchdogApi.stop)
def stop(tx: Tx, request: StopJob) -> JobReply:
    job = waits.load_job(tx, request.id)
    target = tx.roster.heir(job.target).id
    if not (tx.caller.controller or tx.caller.seat in (job.owner, target)):
        raise Denied("denied", f"only {job.owner}, {target} or a person may stop {job.id}")
    if job.state == "running":
        tx.change(job, "stopped", {"state": "stopped"})
        tx.touch(job, due_at=None)
        tx.drop(Notice, notices.notice_id(job.id, target, "run"))
        for item in _parked_on(tx, job):
            if item.wait_kind == "external":
                waits.wake(tx, item, "woken", f"its watchdog {job.id} was stopped")
            else:
                mark(tx, item, "watchdog-stopped", {"watchdog": None})
    return JobReply(shown(job))


@on_due(Watchdog)
def run(tx: Tx, job: Watchdog) -> None:
    if job.state != "running":
        tx.touch(job, due_at=None)
        return
    tx.touch(job, due_at=next_run(job, tx.now), fired_at=tx.now)
    target, message = tx.roster.heir(job.target).id, clip(job.message, 1000)
    reminded = set()
    for item in _parked_on(tx, job):
        seat = item.blocked_on if item.wait_kind == "person" else item.owner
        seat = target if tx.roster[str(seat)].kind == "pool" else str(seat)
        unanswered = item.told is not None
        notices.ask(tx, seat, "watchdog", item, f"{message} (for {item.short})")
        reschedule(tx, item, seen_at=None if unanswered else tx.now)
        reminded.add(seat)
    if target not in reminded:
        notices.post(tx, target, "watchdog", job.id, message, action=False, slot="run")


@on_absence
def keep_intervals(tx: Tx, gap: int) -> None:
    """Setting the clock back must not stall a job that runs every so often."""
    if gap < 0:
        for job in tx.find(Watchdog, "due_at IS NOT NULL AND every IS NOT NULL"):
            tx.touch(job, due_at=(job.due_at or tx.now) + gap)
