"""The statement that makes a batch count, and the receipt that it leaves for its connection."""

import secrets

from msgspec import structs

from rigd.model import head
from rigd.store.engine import Commit
from rigd.store.postgres.pipeline import Statement

CLOCK = "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint"
LATE = 1000  # ms by which a batch's time may trail the database's; it may never be ahead
OPEN = """
WITH old AS (
    DELETE FROM writer_receipt
    WHERE used_at < now() - interval '1 day' AND pid NOT IN (SELECT pid FROM pg_stat_activity)
)
INSERT INTO writer_receipt (id) VALUES ($1)
"""
_COUNTERS = ", ".join(f"${5 + n}" for n in range(len(head.Head.__struct_fields__)))
# Another daemon's commit could leave the head just where an offer of ours would have, so the
# receipt's count is what shows that the batch before this one was committed.
SIGN = f"""
WITH moved AS (
    UPDATE head SET ({head.COLUMNS}) = ({_COUNTERS}) WHERE id = 'head' AND commits = $3 RETURNING 1
), signed AS (
    UPDATE writer_receipt SET batches = batches + 1, used_at = now()
    WHERE id = $1 AND batches = $2 AND NOT ended AND EXISTS (SELECT FROM moved)
    RETURNING {CLOCK} - $4 AS late
)
SELECT rigd_decide_again()
WHERE NOT EXISTS (SELECT FROM signed WHERE coalesce(late, 0) BETWEEN 0 AND {LATE})
"""
# This waits for a batch that is being committed, and shuts out one that is still on its way.
END = "UPDATE writer_receipt SET ended = true, used_at = now() WHERE id = $1 RETURNING batches"


class Receipt:
    def __init__(self) -> None:
        self._id = secrets.token_hex(16).encode()
        self.batches = 0  # that are known to be committed

    def open(self) -> Statement:
        return Statement(OPEN, [self._id])

    def sign(self, commit: Commit, ahead: int = 0, now: int | None = None) -> Statement:
        """Move the head, or fail. `ahead` counts the batches in flight before this one."""
        values = self.batches + ahead, commit.found.commits, now, *structs.astuple(commit.head)
        texts = [None if each is None else str(each).encode() for each in values]
        return Statement(SIGN, [self._id, *texts])

    def end(self) -> Statement:
        return Statement(END, [self._id])
