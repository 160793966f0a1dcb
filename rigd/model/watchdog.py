"""A recurring reminder."""

from rigd.model.record import Record


class Watchdog(Record):
    table = "watchdog"
    free_text = frozenset({"message"})
    soft = frozenset({"due_at", "fired_at"})

    no: int = 0
    rig: str = ""
    owner: str = ""
    target: str = ""
    every: int | None = None
    cron: str | None = None
    tz: str | None = None
    state: str = "running"
    due_at: int | None = None
    fired_at: int | None = None
    message: str = ""
