"""What the writer is given to do."""

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from msgspec import Struct

from rigctl.errors import RigError
from rigd.model.record import Record
from rigd.store.tx import Lookup, Tx

log = logging.getLogger(__name__)

HEAVY_BYTES = 256 << 10
HEAVY_JOBS = 200

# Something that a job will read: a record by its id, or a lookup's row by its key.
Need = tuple[type[Record] | Lookup, Any]


class Job(Struct):
    run: Callable[[Tx], Any]
    needs: Sequence[Need] = ()
    weight: int = 0  # about the size of its request, in bytes
    # A job with a kind uses nothing but its Tx, so it may be tried on a guess. Jobs of one kind
    # tend to be alike in whether memory is enough for them.
    kind: Hashable = None
    outcome: Any = None  # what `run` returned, or the RigError that it met


def are_heavy(jobs: Sequence[Job]) -> bool:
    """Whether they would keep the event loop for too long."""
    return len(jobs) > HEAVY_JOBS or sum([job.weight for job in jobs]) >= HEAVY_BYTES


def internal_error(error: Exception) -> RigError:
    log.error("unexpected error", exc_info=error)
    return RigError(
        "internal", f"the daemon hit a bug ({type(error).__name__})", "rigctl daemon logs"
    )
