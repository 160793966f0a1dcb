"""The terms of a pool. Its id is its seat's name, and its work is ordinary rows."""

from rigd.model.record import Record


class Pool(Record):
    table = "pool"
    free_text = frozenset({"prompt"})

    lease: int = 3_600_000
    max_attempts: int = 3
    paused: int = 0
    prompt: str | None = None
