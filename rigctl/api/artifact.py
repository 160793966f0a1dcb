"""`rigctl artifact`: files on a row, stored by their SHA-256.

Bytes of any allowed size are streamed to and from `/v1/artifacts/<sha256>`, by POST and GET.
"""

from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, doc
from rigctl.api.evidence import Wait
from rigctl.api.execution import Artifact, Standing
from rigctl.api.item import Move, RowId

INLINE = 8 << 20  # the most bytes that travel inside JSON


class Put(Move):
    """Put a file on a row, and run the checks that its name requires."""

    id: RowId
    name: Annotated[str, doc("Its name on the row. A later one of the same name replaces it.")]
    content: Annotated[bytes | None, doc("The bytes, in base64, up to 8 MiB.")] = None
    digest: Annotated[str | None, doc("Or the SHA-256 of bytes that were uploaded.")] = None
    directory: Annotated[
        str | None, doc("Where its verifier runs, if the config lets you choose.", "path")
    ] = None
    wait: Wait = "15m"

    @property
    def patience(self) -> Duration | None:
        return self.wait


class Stored(Struct):
    """`requirement` is the one of the artifact's name, if the row has one."""

    requirement: Standing | None
    artifact: Artifact


class Get(Request):
    """Fetch a row's latest artifact of a name."""

    id: RowId
    name: Annotated[str | None, doc("Its name, if the row has several.")] = None
    digest: Annotated[str | None, doc("An earlier version, by the start of its SHA-256.")] = None
    inline: Annotated[bool, doc("Include the bytes, up to 8 MiB.")] = True


class Fetched(Struct):
    artifact: Artifact
    content: bytes | None


class ListArtifacts(Listing):
    """List a row's artifacts, oldest first."""

    id: RowId


class ArtifactApi[Mode](Api[Mode]):
    group = "artifact"

    put = Op(Put, Stored, command=False)
    get = Op(Get, Fetched, command=False)
    list = Op(ListArtifacts, Page[Artifact])
