"""How rules make themselves known: as an operation's handler, or for records that fall due."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from rigctl.api.base import Op
from rigd.model.record import Record
from rigd.store.jobs import Need
from rigd.store.tx import Tx


class Rule(Struct):
    handle: Callable[[Tx, Any], Any]
    needs: Callable[[Any, Any], list[Need]] | None
    per_worker: bool
    stored_as: Callable[[Any], Any] | None


RULES: dict[str, Rule] = {}
ON_DUE: dict[type[Record], Callable[[Tx, Any], None]] = {}
ON_ABSENCE: list[Callable[[Tx, int], None]] = []


def rule[Reply](
    op: Op[..., Reply],
    *,
    needs: Callable[[Any, Any], list[Need]] | None = None,
    per_worker: bool = False,
    stored_as: Callable[[Reply], Reply | None] | None = None,
) -> Callable[[Callable[[Tx, Any], Reply]], Callable[[Tx, Any], Reply]]:
    """Make a function the handler of a write.

    `needs` says, from the request and the credentials, what it will read, so that a batch can
    read it all at once; a row named by `id` needs no mention. With `per_worker`, another worker's
    use of the same idempotency key is a conflict. `stored_as` takes secrets out of the reply that
    is kept for repeats; if it returns None, a repeat runs again.
    """

    def register(handle: Callable[[Tx, Any], Reply]) -> Callable[[Tx, Any], Reply]:
        RULES[op.name] = Rule(handle, needs, per_worker, stored_as)
        return handle

    return register


def on_due[R: Record](
    kind: type[R],
) -> Callable[[Callable[[Tx, R], None]], Callable[[Tx, R], None]]:
    """Call a function for each record whose `due_at` has come. It must move or clear that time."""

    def register(fire: Callable[[Tx, R], None]) -> Callable[[Tx, R], None]:
        ON_DUE[kind] = fire
        return fire

    return register


def on_absence(forgive: Callable[[Tx, int], None]) -> Callable[[Tx, int], None]:
    """Call a function with the milliseconds that passed while no daemon was running.

    The span is negative when the clock was set back.
    """
    ON_ABSENCE.append(forgive)
    return forgive
