"""A pool's stop file is on the claimer's machine, so the daemon asks and the client looks."""

import os
from typing import Annotated

from msgspec import Struct, json

from rigctl.api.base import doc

Looked = Annotated[
    dict[str, bool] | None,
    doc("The answer to a reply's look_for: its path, and whether that exists.", internal=True),
]


class Look(Struct):
    """Look for this file, then repeat the request with `looked`, and with this `wait`."""

    path: str
    wait: float | None = None

    def answer(self) -> dict[str, bool]:
        return {self.path: os.path.lexists(self.path)}


class _Asking(Struct):
    look_for: Look | None = None


_decode = json.Decoder(_Asking).decode


def asked_in(reply: bytes) -> Look | None:
    return _decode(reply).look_for
