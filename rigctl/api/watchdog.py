"""`rigctl watchdog`: recurring reminders."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Duration, Listing, Op, Page, Write, doc


class Job(Struct):
    id: str
    owner: str
    target: str
    message: str
    every: str | None
    cron: str | None
    tz: str | None
    state: str
    next_at: datetime | None
    fired_at: datetime | None


class JobReply(Struct):
    job: Job


class RegisterJob(Write, kw_only=True):
    """Remind a seat again and again, until the job is stopped."""

    target: Annotated[str, doc("The seat to remind.")]
    message: Annotated[str, doc("What to tell it.", "text", limit=limits.NOTE)]
    every: Annotated[Duration | None, doc("The time between reminders.", "duration")] = None
    cron: Annotated[str | None, doc("A crontab schedule, such as '0 9 * * 1'.")] = None
    tz: Annotated[str | None, doc("The zone of --cron, such as Europe/Oslo; else local.")] = None


class ListJobs(Listing):
    """List the running jobs of the current rig."""

    all: Annotated[bool, doc("Include stopped jobs.", short="-a")] = False


class StopJob(Write):
    """Stop a job. Rows that were parked on it wake."""

    id: Annotated[str, doc("The job's id.", positional=True)]


class WatchdogApi[Mode](Api[Mode]):
    group = "watchdog"

    register = Op(RegisterJob, JobReply)
    list = Op(ListJobs, Page[Job])
    stop = Op(StopJob, JobReply)
