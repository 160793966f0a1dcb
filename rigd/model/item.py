"""A row of owned work, and the links by which rows wait for each other."""

from rigd.model.record import Record

# Lanes sort the open rows of a seat, so that one index serves claims, loads and briefs.
READY, HELD_BACK, WORKING, PARKED = range(4)


class Item(Record):
    table = "item"
    free_text = frozenset(
        {
            *("summary", "tags", "evidence_ref", "blocked_on", "question", "options"),
            *("continuation", "decision", "error", "settings", "result", "data", "body"),
        }
    )
    soft = frozenset(
        {
            *("lane", "due_at", "twin", "watched", "told"),
            *("seen_at", "lease_until", "delivered_at", "acked_at"),
        }
    )

    no: int = 0
    rig: str = ""
    source: str = ""
    origin: str | None = None  # the first source of its chain, where that is another seat
    destination: str = ""
    state: str = "pending"
    rank: int = 2  # the priority's place in PRIORITIES
    tier: str = "routine"
    created_at: int = 0
    updated_at: int = 0
    not_before: int | None = None
    expires_at: int | None = None
    parent: str | None = None
    predecessor: str | None = None
    successor: str | None = None
    entry: str | None = None  # a digest of the pool and the entry that it was imported from
    pooled: int = 0  # it closed in a pool

    requires: str | None = None  # its requirements, as JSON
    runtime_required: int = 0
    runtime: str | None = None
    authority: str | None = None

    depends_on: str | None = None
    gates: int = 0  # dependencies that have not succeeded yet
    failed_gates: int = 0  # of those, the ones that ended badly

    holder: str | None = None
    worker: str | None = None
    attempt: int = 0
    failures: int = 0
    max_attempts: int = 3
    displaced: str | None = None  # [seat, worker] pairs that lost their claim
    claimed_at: int | None = None
    deadline: int | None = None
    overdue: int = 0
    lease: int | None = None
    lapsed: int = 0

    wait_kind: str | None = None  # row, children, person, external or timer
    blocked_at: int | None = None
    wake_at: int | None = None
    watchdog: str | None = None

    rung: int = 0  # how far up the ladder it is
    rung_at: int | None = None

    closed_at: int | None = None
    closure_reason: str | None = None
    closure_target: str | None = None
    unacked_failure: int = 0
    unanswered_by: str | None = None  # the person on whom it was waiting when it ended

    # The defaults of soft fields are the safe ones, for a row that is rebuilt from history.
    lane: int | None = None
    due_at: int | None = None
    twin: int | None = None  # a checksum of source, destination and summary, while open
    watched: int = 1  # whether another row may be waiting for this one
    told: str | None = None  # seats with a notice that asks for action on it
    seen_at: int | None = None  # since when its mover has been silent
    lease_until: int | None = None
    delivered_at: int | None = None
    acked_at: int | None = None

    # Long fields come last, so that SQLite reads the others without their overflow pages.
    blocked_on: str | None = None
    summary: str = ""
    tags: str | None = None
    evidence_ref: str | None = None
    question: str | None = None
    options: str | None = None
    continuation: str | None = None
    decision: str | None = None
    error: str | None = None
    settings: str | None = None
    result: str | None = None
    data: str | None = None
    body: str = ""

    @property
    def short(self) -> str:
        return self.id[-8:]

    @property
    def owner(self) -> str:
        return self.holder or self.destination

    @property
    def first_source(self) -> str:
        return self.origin or self.source

    @property
    def succeeded(self) -> bool:
        return self.closure_reason == "no-follow-on"

    def worth_caching(self) -> bool:
        return self.closed_at is None and len(self.body) + len(self.data or "") < 8192


class Link(Record):
    """`waiter` needs to know how `target` ends. The target follows handoffs."""

    table = "link"

    kind: str = ""  # `after`: a dependency. `outcome`: the waiter passed its work on.
    waiter: str = ""
    target: str = ""
