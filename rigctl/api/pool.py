"""`rigctl pool`: one queue that many workers drain."""

from typing import Annotated, Any

from msgspec import Struct, structs

from rigctl.api import limits, stop_file
from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.item import Priority, Require, RowId, Tags, Tier

Dollars = str | float
Name = Annotated[str, doc("The pool's name.", positional=True)]
Prompt = Annotated[
    str | None, doc("What to do with each row; every claim carries it.", "text", limit=limits.BODY)
]
StopFile = Annotated[
    str | None, doc("Claims pause while this exists on the claimer's machine.", "path")
]
MaxUsd = Annotated[Dollars | None, doc("Claims pause once this many dollars are spent.")]
MaxRetries = Annotated[int, doc("Further attempts after a row's first (default 2).", ge=0, le=999)]
Lease = Annotated[
    Duration | None, doc("A silent holder loses its row after this long (default 1h).", "duration")
]
Entries = Annotated[
    list[Any] | None,
    doc("The entries: objects, strings or numbers.", "json", limit=limits.IMPORT, internal=True),
]
# What gets a pool moving again, by what holds it up.
REMEDIES = {
    "unclaimed": "rigctl work {pool} -- COMMAND",
    "paused": "rigctl pool resume {pool}",
    "no-cost": "rigctl pool resume {pool}",
    "budget": "rigctl pool set {pool} --max-usd N",
    "stop-file": "remove it, then rigctl work {pool} -- COMMAND",
}


class Pool(Struct):
    """`claimed` rows are in progress. `ready` counts the `pending` rows that can be claimed now.

    A row that was requeued counts as its successor does. `stranded` rows depend on one that did
    not succeed, and `unacknowledged` are the failures that nobody has dealt with. `paused_for` is
    `paused`, `no-cost`, `budget` or `stop-file`, and `detail` says more. `uncosted` runs ended
    under a cap with no cost reported, so the true spend may be higher than `spent_usd`.
    """

    name: str
    owner: str
    pending: int
    ready: int
    stranded: int
    claimed: int
    blocked: int
    done: int
    failed: int
    unacknowledged: int
    canceled: int
    passed_on: int
    paused: bool
    paused_for: str | None
    detail: str | None
    spent_usd: float
    max_usd: float | None
    tokens: int
    uncosted: int
    max_retries: int
    lease_seconds: float
    rung: int
    stop_file: str | None
    prompt: str | None


class PoolReply(Struct):
    pool: Pool
    look_for: stop_file.Look | None = None


class Add(Write):
    """Add rows to a pool: all of them or none, and only those that it does not have yet.

    An option for the rows that is left out is as it was when the pool was made.
    """

    name: Name
    items: Entries = None
    priority: Priority = None
    tier: Tier = None
    tags: Tags = None
    mission: Annotated[str | None, doc("Adds the tag mission:X to each row.")] = None
    settings: Annotated[
        dict[str, Any] | None, doc("How to run each row, as a JSON object.", "json")
    ] = None
    require: Require = None


class Init(Add):
    """Make a pool and fill it. Running this again only adds what is new."""

    prompt: Prompt = None
    stop_file: StopFile = None
    max_usd: MaxUsd = None
    max_retries: MaxRetries | None = None
    lease: Lease = None


class Added(Struct):
    """Of the `skipped` entries, `changed` lists ids whose content differs from their row's."""

    pool: Pool
    created: bool
    added: int
    skipped: int
    changed: list[str]


class Status(Request):
    """Show a pool's progress, its spend and whether it is paused."""

    name: Name
    looked: stop_file.Looked = None

    def follow_up(self, reply: bytes) -> Status | None:
        look = stop_file.asked_in(reply)
        return structs.replace(self, looked=look.answer()) if look else None


class ListPools(Listing):
    """List pools, with their progress."""

    all_rigs: Annotated[bool, doc("Cover every rig.", short="-A")] = False


class SetTerms(Write):
    """Change a pool's terms. New retries apply to its open rows, a new lease to later claims."""

    name: Name
    prompt: Prompt = None
    stop_file: StopFile = None
    max_usd: MaxUsd = None
    max_retries: MaxRetries | None = None
    lease: Lease = None
    unset: Annotated[
        list[str] | None,
        doc("Terms to remove.", "words", choices=("prompt", "stop-file", "max-usd")),
    ] = None


class Pause(Write):
    """Stop new claims. Work in flight may finish."""

    name: Name
    reason: Annotated[str | None, doc("Claimers see this.", "text", limit=limits.SUMMARY)] = None


class Resume(Write):
    """End a pause. A spent budget or a stop file still holds."""

    name: Name


class Reclaim(Write):
    """Take rows back from silent holders, as if their leases had lapsed."""

    name: Name
    older_than: Annotated[Duration, doc("How long a holder must have been silent.", "duration")]


class RequeueFailed(Write):
    """Requeue each of a pool's rows that failed."""

    name: Name


class Moved(Struct):
    """`count` rows were taken back, or requeued."""

    pool: Pool
    count: int


class BudgetAdd(Write):
    """Record what work cost."""

    name: Annotated[str | None, doc("The pool; with --item, that row's.", positional=True)] = None
    usd: Annotated[Dollars | None, doc("Dollars spent.")] = None
    tokens: Annotated[int, doc("Tokens used.", ge=0, le=10**12)] | None = None
    item: Annotated[str | None, doc("The row that it was spent on.")] = None


class NoCost(Write):
    """Say that a run ended and reported no cost.

    If the row's pool has a cap, and no dollars were recorded for this attempt, the pool counts it.
    It pauses if the run succeeded, or is the tenth such in a row.
    """

    id: RowId
    succeeded: Annotated[bool, doc("Whether the run succeeded.")] = True
    name: Annotated[str | None, doc("The pool that it ran for; by default, the row's.")] = None


class Budget(Struct):
    """A pool's totals."""

    name: str
    spent_usd: float
    max_usd: float | None
    tokens: int
    paused: bool


class Recorded(Struct):
    """`pool` is null for a row that is not in one."""

    usd: float
    tokens: int
    pool: Budget | None


class Enlist(Write):
    """Get the seat that a runner's commands act as. For a person, a pool's is made on demand."""

    name: Annotated[str, doc("The pool or seat to work for.", positional=True)]


class Crew(Struct):
    source: str
    pool: bool
    seat: str


class LookAhead(Request):
    """See whether more rows will become ready without anyone's help."""

    name: Annotated[str, doc("A pool or a seat.", positional=True)]


class Ahead(Struct):
    """Counts of open rows, and the seconds until a timer next makes one ready."""

    open: int
    ready: int
    claimed: int
    stranded: int
    due_in: float | None


class PoolApi[Mode](Api[Mode]):
    group = "pool"

    init = Op(Init, Added)
    add = Op(Add, Added)
    status = Op(Status, PoolReply)
    list = Op(ListPools, Page[Pool])
    set = Op(SetTerms, PoolReply)
    pause = Op(Pause, PoolReply)
    resume = Op(Resume, PoolReply)
    reclaim = Op(Reclaim, Moved)
    requeue = Op(RequeueFailed, Moved)
    budget_add = Op(BudgetAdd, Recorded)
    no_cost = Op(NoCost, Recorded, command=False)
    enlist = Op(Enlist, Crew, command=False)
    look_ahead = Op(LookAhead, Ahead, command=False)
