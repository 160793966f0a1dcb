"""An artifact's bytes. They arrive in chunks, and go again unless an artifact takes them."""

from rigctl.errors import Conflict
from rigd.domain.rules import on_due
from rigd.model.evidence import Chunk, Content
from rigd.store.tx import Tx

GRACE = 600_000  # how long an upload may stall, or wait to be put on a row
SWEEP = 8  # chunks deleted in one batch, so that callers are served in between


def with_digest(tx: Tx, digest: str) -> Content | None:
    return next(iter(tx.find(Content, "digest = :digest", digest=digest)), None)


def begin(tx: Tx, upload: str) -> None:
    tx.put(Content, upload, {"chunks": 0})
    tx.touch(Content(upload), due_at=tx.now + GRACE)


def _unfinished(tx: Tx, upload: str) -> Content:
    content = tx.get(Content, upload)
    if content is None or content.discarded:
        raise Conflict("upload_lost", "the upload stalled for too long", "put the file again")
    return content


def extend(tx: Tx, upload: str, data: str, size: int) -> None:
    content = _unfinished(tx, upload)
    tx.append(Chunk.table, Chunk.__struct_fields__, (content.chunk_id(content.chunks), data))
    tx.touch(content, chunks=content.chunks + 1, size=content.size + size, due_at=tx.now + GRACE)


def finish(tx: Tx, upload: str, digest: str) -> None:
    """Bytes are written once: a second upload of them is thrown away."""
    content = _unfinished(tx, upload)
    if first := with_digest(tx, digest):
        abandon(tx, upload)
        if first.due_at is not None:
            tx.touch(first, due_at=tx.now + GRACE)
    else:
        tx.touch(content, digest=digest, due_at=tx.now + GRACE)


def abandon(tx: Tx, upload: str) -> None:
    content = tx.get(Content, upload)
    if content and content.digest is None:
        tx.touch(content, discarded=1, due_at=tx.now)


@on_due(Content)
def sweep(tx: Tx, content: Content) -> None:
    if is_used(tx, content):
        tx.touch(content, due_at=None)
    else:
        discard(tx, content, SWEEP)


def is_used(tx: Tx, content: Content) -> bool:
    using = "SELECT 1 FROM artifact WHERE digest = :digest AND redacted = 0 LIMIT 1"
    return bool(content.digest and tx.rows(using, digest=content.digest))


def discard(tx: Tx, content: Content, most: int) -> None:
    """Delete up to this many of its chunks, and with the last of them, the content itself."""
    left = max(0, content.chunks - most)
    for no in range(left, content.chunks):
        tx.drop(Chunk, content.chunk_id(no))
    if left:
        tx.touch(content, digest=None, discarded=1, chunks=left, due_at=tx.now + 1)
    else:
        tx.drop(Content, content.id)
