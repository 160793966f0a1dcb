"""What a fan-out opened, so that a rerun finds it."""

from rigd.model.record import Record


class Child(Record):
    """Its id is a digest of its scope and ref."""

    table = "child"
    free_text = frozenset({"ref", "fingerprint"})

    item: str = ""
    ref: str | None = None
    fingerprint: str | None = None  # of what the manifest said

    def worth_caching(self) -> bool:
        return False
