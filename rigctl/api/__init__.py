"""The contract: every operation, declared once.

Routes, commands, client methods, schemas and the reference are all derived from it.
"""

from collections.abc import Iterator
from importlib import import_module

from rigctl.api.base import AnyOp, Api

# Each group's summary, and the modules that declare its verbs. A command imports them in this
# order and stops at its verb, so the commonest come first.
GROUPS: dict[str, tuple[str, tuple[str, ...]]] = {
    "queue": (
        "Owned work: create, claim, hand on, park and close rows.",
        ("queue", "control", "mailbox", "evidence", "fanout"),
    ),
    "seat": ("The agents and people that work can be addressed to.", ("seat",)),
    "notice": ("What a seat must hear of.", ("notice",)),
    "watchdog": ("Recurring reminders.", ("watchdog",)),
    "view": ("Named questions about the work.", ("view",)),
    "pool": ("One queue that many workers drain.", ("pool",)),
    "stream": ("Observations that nobody has to act on yet.", ("stream",)),
    "project": ("Turn observations into routed rows.", ("project",)),
    "artifact": ("Files that are evidence for a row.", ("artifact",)),
    "audit": ("Check, repair and redact history.", ("audit",)),
    "token": ("Credentials for seats.", ("token",)),
    "route": ("How notices reach agents and people.", ("route",)),
    "board": ("The web board.", ("board",)),
    "daemon": ("Start, stop and inspect the daemon.", ("daemon",)),
}


def declared_in(module: str) -> Iterator[AnyOp]:
    loaded = import_module(f"{__name__}.{module}")
    for value in list(vars(loaded).values()):
        if getattr(value, "__module__", None) == loaded.__name__ and Api in getattr(
            value, "__bases__", ()
        ):
            yield from value.operations()


def operations() -> dict[str, AnyOp]:
    """Every operation by name, such as `queue.create`."""
    return {
        op.name: op
        for group, (_, modules) in GROUPS.items()
        for module in modules
        for op in declared_in(module)
        if op.group == group
    }
