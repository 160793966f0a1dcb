"""Streaming an artifact's bytes into the store, and out again."""

import secrets
from base64 import b64decode, b64encode
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from functools import partial
from hashlib import sha256

from rigctl.api import limits
from rigctl.errors import NotFound, RigError, Unavailable, invalid, too_large
from rigd.domain import contents
from rigd.model.evidence import Content
from rigd.queries.context import Context
from rigd.store.engine import Read
from rigd.store.jobs import Job
from rigd.store.store import Store

CORRUPT = "artifact_corrupt"
CHUNK = 256 << 10  # each is a commit of its own, so other writes wait for one at most


def require_size(size: int) -> None:
    if size > limits.ARTIFACT:
        raise too_large("the artifact", limits.ARTIFACT)


async def _chunks(pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    waiting = bytearray()
    async for piece in pieces:
        waiting += piece
        while len(waiting) >= CHUNK:
            yield bytes(waiting[:CHUNK])
            del waiting[:CHUNK]
    if waiting:
        yield bytes(waiting)


async def receive(cx: Context, digest: str, pieces: AsyncIterable[bytes]) -> int:
    """Store bytes that must have this digest. Returns how many they are."""
    upload, hash, size = secrets.token_hex(12), sha256(), 0
    try:
        await cx.write(lambda tx: contents.begin(tx, upload))
        async for chunk in _chunks(pieces):
            require_size(size := size + len(chunk))
            hash.update(chunk)
            data = b64encode(chunk).decode()
            extend = partial(contents.extend, upload=upload, data=data, size=len(chunk))
            await cx.write(extend, heavy=True)
        if hash.hexdigest() != digest:
            raise invalid(
                f"the bytes that arrived have the digest {hash.hexdigest()}, not {digest}",
                "if the file was still being written, put it again",
            )
        await cx.write(lambda tx: contents.finish(tx, upload, digest))
    except BaseException:
        with suppress(RigError):  # if the daemon is stopping, the upload's timer will see to it
            cx.store.writer.submit([Job(lambda tx: contents.abandon(tx, upload))])
        raise
    return size


def corrupt(digest: str) -> Unavailable:
    return Unavailable(
        CORRUPT,
        f"the stored bytes of {digest} are missing or altered",
        "rigctl audit verify",
    )


async def lookup(read: Read, digest: str) -> Content | None:
    sql = f"SELECT {Content.columns()} FROM content WHERE digest = :digest"
    return next((Content(*row) for row in await read(sql, {"digest": digest})), None)


async def checked_pieces(read: Read, content: Content) -> AsyncIterator[bytes]:
    """The last piece is held back until all are known to be the right ones."""
    hash, piece, digest = sha256(), b"", str(content.digest)
    for no in range(content.chunks):
        if piece:
            yield piece
        rows = await read("SELECT data FROM chunk WHERE id = :id", {"id": content.chunk_id(no)})
        try:
            piece = b64decode(rows[0][0])
        except LookupError, ValueError, TypeError:
            raise corrupt(digest) from None
        hash.update(piece)
    if hash.hexdigest() != digest:
        raise corrupt(digest)
    yield piece


async def are_intact(read: Read, digest: str) -> bool:
    content = await lookup(read, digest)
    if content is None:
        return False
    try:
        async for _ in checked_pieces(read, content):
            pass
    except Unavailable as trouble:
        if trouble.code != CORRUPT:
            raise
        return False
    return True


async def pieces(store: Store, digest: str) -> AsyncIterator[bytes]:
    """Awaiting this refuses bytes that are not there, before any is sent."""
    content = await lookup(store.engine.read, digest)
    if content is None:
        raise NotFound("content_missing", f"the store has no bytes with the digest {digest}")
    return checked_pieces(store.engine.read, content)
