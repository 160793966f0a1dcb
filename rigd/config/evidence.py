"""The `[runtimes]` and `[verifiers]` tables."""

import os

from msgspec import Struct

from rigctl.api.base import Duration
from rigctl.durations import milliseconds


class Runtime(Struct, forbid_unknown_fields=True):
    seats: list[str] = []  # whose rows may run on it; any seat's, if empty
    expires: Duration | None = None  # the longest that an authority lasts

    def __post_init__(self) -> None:
        self.seats = [seat.strip().lower() for seat in self.seats]
        if not all("@" in seat for seat in self.seats):
            raise ValueError("write each of `seats` as name@rig")
        _ = self.expires_ms

    @property
    def expires_ms(self) -> int | None:
        return None if self.expires is None else milliseconds(self.expires, "a runtime's expires")

    def admits(self, seat: str) -> bool:
        return not self.seats or seat in self.seats


class Verifier(Struct, forbid_unknown_fields=True):
    command: list[str]
    directory: str | None = None
    allow: list[str] = []  # folders within which whoever puts the artifact chooses the directory
    timeout: Duration = "10m"
    env: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not (self.command and self.command[0]):
            raise ValueError("`command` needs a program")
        if self.directory is not None and self.allow:
            raise ValueError("give `directory` or `allow`, not both")
        for folder in self.allow if self.directory is None else [self.directory]:
            if not os.path.isabs(os.path.expanduser(folder)):
                raise ValueError(f"{folder!r} must be an absolute path, or start with ~")
        _ = self.timeout_ms

    @property
    def timeout_ms(self) -> int:
        return milliseconds(self.timeout, "a verifier's timeout")
