"""Putting files on a row and fetching them, streamed. `client` is any of the clients."""

import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO, Any, Protocol

from rigctl import session, streams
from rigctl.api import limits
from rigctl.api.artifact import ArtifactApi, Put, Stored
from rigctl.api.execution import Artifact
from rigctl.errors import NotFound, Unavailable, invalid, too_large
from rigctl.transport import Endpoint, Transport

BLOCK = 1 << 20


class Reaching(Protocol):
    endpoint: Endpoint
    headers: dict[str, str]


def _digest(file: IO[bytes], copy: IO[bytes] | None = None) -> str:
    hash, size = sha256(), 0
    while block := file.read(BLOCK):
        hash.update(block)
        if (size := size + len(block)) > limits.ARTIFACT:
            raise too_large("the artifact", limits.ARTIFACT)
        if copy:
            copy.write(block)
    return hash.hexdigest()


@contextmanager
def _measured(path: str) -> Iterator[tuple[IO[bytes], str]]:
    """A file that can be read again, and its digest. A pipe is copied to a temporary file."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            found = os.fstat(file.fileno())
            if stat.S_ISREG(found.st_mode) and path != "-":
                if found.st_size > limits.ARTIFACT:
                    raise too_large(path, limits.ARTIFACT)
                yield file, _digest(file)
            else:
                with TemporaryFile() as copy:
                    yield copy, _digest(file, copy)
    except OSError as error:
        hint = "pack it into one file first" if isinstance(error, IsADirectoryError) else None
        raise invalid(f"cannot read {path}: {error.strerror}", hint) from None


def put(
    client: Reaching, id: str, path: str | os.PathLike[str], name: str, **fields: Any
) -> Stored:
    """Put a file, or standard input for `-`. `fields` are the other fields of `artifact.put`.

    The bytes travel only once the daemon has agreed to the rest, and only if it lacks them.
    """
    with (
        _measured(os.fspath(path)) as (file, digest),
        closing(Transport(client.endpoint, client.headers)) as transport,
    ):
        request = Put(id, name, digest=digest, **fields)
        try:
            return session.call(transport, ArtifactApi.put, request)
        except NotFound as refusal:
            if refusal.code != "content_missing":
                raise
        file.seek(0)
        streams.upload(transport, f"/v1/artifacts/{digest}", file, {"Idempotency-Key": digest})
        return session.call(transport, ArtifactApi.put, request)


def read(client: Reaching, artifact: Artifact) -> Iterator[bytes]:
    """An artifact's bytes, piece by piece. It raises at the end if they lack its digest."""
    hash, transport = sha256(), Transport(client.endpoint, client.headers)
    for piece in streams.download(transport, f"/v1/artifacts/{artifact.digest}"):
        hash.update(piece)
        yield piece
    if hash.hexdigest() != artifact.digest:
        message = f"what arrived of {artifact.name} does not have its digest"
        raise Unavailable("artifact_corrupt", message, "rigctl audit verify")
