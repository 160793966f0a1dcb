"""The terms of a pool, and what work has cost. A pool's work is ordinary rows."""

from rigd.model.record import Record

COUNTS = ("done", "failed", "canceled", "passed_on", "unacknowledged")


class Pool(Record):
    """Its id is its seat's name. Money is in billionths of a dollar."""

    table = "pool"
    free_text = frozenset({"prompt", "stop_file", "pause_reason", "row_options"})
    soft = frozenset({"due_at", "stopped", "sources", *COUNTS})

    owner: str = ""  # who made it
    first_terms: str = ""  # a digest of the terms that it was made with
    lease: int = 3_600_000
    max_attempts: int = 3
    requires: str | None = None  # JSON: the `require` that it was made with
    cap: int | None = None
    spent: int = 0
    tokens: int = 0
    uncosted: int = 0  # runs that ended with no cost reported, while it had a cap
    uncosted_in_a_row: int = 0
    paused_by: str | None = None

    rung: int = 0  # how far up the ladder it is
    rung_at: int | None = None

    due_at: int | None = None
    done: int = 0  # this and the next four count its closed rows, but for those requeued
    failed: int = 0
    canceled: int = 0
    passed_on: int = 0
    unacknowledged: int = 0
    stopped: int = 0  # the last claimer to look saw the stop file
    sources: str | None = None  # seats whose rows have closed since the last summary

    pause_reason: str | None = None
    stop_file: str | None = None
    prompt: str | None = None
    row_options: str | None = None  # JSON: the other options for rows that it was made with

    @property
    def rig(self) -> str:
        return self.id.partition("@")[2]

    @property
    def spent_out(self) -> bool:
        return self.cap is not None and self.spent >= self.cap


class Spend(Record):
    """One report of cost."""

    table = "spend"
    free_text = frozenset({"mission"})

    at: int = 0
    rig: str = ""
    pool: str | None = None
    seat: str = ""
    worker: str | None = None
    item: str | None = None
    nanos: int | None = None  # None where only tokens were reported
    tokens: int = 0
    mission: str | None = None

    def worth_caching(self) -> bool:
        return False


class SpendTotal(Record):
    """The sum of the reports that share a rig, a pool, a seat and a mission."""

    table = "spend_total"
    chained = False

    rig: str = ""
    pool: str | None = None
    seat: str = ""
    mission: str | None = None
    nanos: int = 0
    tokens: int = 0
    items: int = 0
    last_at: int = 0
