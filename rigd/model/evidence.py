"""Artifacts and their bytes, the receipts of checks, and authorities to work on a runtime."""

from rigd.model.record import Record


class Artifact(Record):
    table = "artifact"
    free_text = frozenset({"directory"})

    no: int = 0
    item: str = ""
    name: str = ""
    digest: str = ""
    size: int = 0
    attempt: int = 0  # 0 unless the row's holder put it
    seat: str = ""
    created_at: int = 0
    redacted: int = 0
    directory: str | None = None  # the one that its verifier was asked to run in


class Receipt(Record):
    table = "receipt"
    free_text = frozenset({"output"})

    no: int = 0
    item: str = ""
    attempt: int = 0
    artifact: str = ""
    name: str = ""
    digest: str = ""
    kind: str = ""
    verifier: str = ""
    policy: str = ""
    passed: int = 0
    created_at: int = 0
    output: str | None = None


class Content(Record):
    """One upload. It has a digest while it is whole, and a due time until an artifact has it."""

    table = "content"
    chained = False

    digest: str | None = None
    chunks: int = 0
    size: int = 0
    discarded: int = 0
    due_at: int | None = None

    def chunk_id(self, no: int) -> str:
        return f"{self.id} {no}"


class Chunk(Record):
    table = "chunk"
    chained = False

    data: str = ""  # base64, which both engines and an export treat alike


class Authority(Record):
    table = "authority"
    soft = frozenset({"due_at"})

    runtime: str = ""
    state: str = "active"
    granted_by: str = ""
    created_at: int = 0
    expires_at: int | None = None
    due_at: int | None = None
