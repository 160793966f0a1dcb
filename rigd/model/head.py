"""The store's one row of counters. Holding it is holding the write lock."""

from msgspec import Struct


class Head(Struct, gc=False):
    commits: int  # rises with every commit, so a daemon can tell that another has written
    seq: int  # of the last event
    digest: str  # of the last event
    salt: int  # fixed when the store is made; it scatters ids
    item_no: int
    notice_no: int
    roster_seq: int  # of the last event that changed a seat
    alive_at: int  # when a daemon last committed
    due_at: int | None  # nothing is due before this


COLUMNS = ", ".join(Head.__struct_fields__)
