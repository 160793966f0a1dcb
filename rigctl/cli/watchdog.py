"""How watchdog jobs are shown."""

from rigctl.api.base import Page
from rigctl.api.watchdog import Job, JobReply, WatchdogApi
from rigctl.cli.commands import shows
from rigctl.cli.text import ago, say, table


def schedule(job: Job) -> str:
    return f"every {job.every}" if job.every else f"{job.cron} {job.tz}"


@shows(WatchdogApi.register, WatchdogApi.stop)
def show_job(reply: JobReply) -> None:
    job = reply.job
    next_run = f", next {ago(job.next_at)}" if job.next_at else ""
    say(f"{job.id} {job.state} for {job.target}: {schedule(job)}{next_run}")


@shows(WatchdogApi.list)
def show_jobs(reply: Page[Job]) -> None:
    table(
        ("id", "state", "target", "schedule", "next", "message"),
        ((j.id, j.state, j.target, schedule(j), j.next_at, j.message) for j in reply.items),
        "No jobs.",
    )
