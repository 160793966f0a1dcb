"""`config.toml`. Every setting has a default, so the file need not exist."""

import tomllib
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from rigctl.api.base import Duration
from rigctl.durations import milliseconds
from rigctl.errors import Invalid, RigError, invalid
from rigctl.home import Home
from rigd.config.board import Board
from rigd.config.evidence import Runtime, Verifier
from rigd.config.notify import Notify

TIERS = {"critical": "15m", "fast": "30m", "routine": "4h", "deep": "24h"}


class Config(Struct, forbid_unknown_fields=True, dict=True):
    tiers: dict[str, Duration] = {}
    ladder: tuple[Duration, Duration, Duration] = ("15m", "1h", "4h")
    retry_backoff: Duration = "5s"
    pulse: Duration = "30s"
    database_url: str | None = None
    views_database_url: str | None = None
    auth: Literal["declared", "token"] = "declared"
    listen: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    notify: Notify = field(default_factory=Notify)
    board: Board = field(default_factory=Board)
    runtimes: dict[str, Runtime] = {}
    verifiers: dict[str, Verifier] = {}

    def __post_init__(self) -> None:
        # Read every duration now, so that a bad one stops the start and not a later request.
        _ = self.ladders, self.retry_backoff_ms, self.pulse_ms

    @cached_property
    def deadlines(self) -> dict[str, int]:
        """How long a claim has, by tier."""
        tiers = TIERS | {name.lower(): span for name, span in self.tiers.items()}
        return {name: milliseconds(span, f"tiers.{name}") for name, span in tiers.items()}

    @cached_property
    def ladders(self) -> dict[str, list[int]]:
        """When each rung fires, by tier. Tiers faster than `routine` climb sooner in proportion."""
        steps = [milliseconds(step, "ladder") for step in self.ladder]
        if not steps[0] < steps[1] < steps[2]:
            raise invalid("ladder: each step must be longer than the one before")
        usual = self.deadlines["routine"]
        return {
            tier: [max(1, step * min(span, usual) // usual) for step in steps]
            for tier, span in self.deadlines.items()
        }

    @cached_property
    def retry_backoff_ms(self) -> int:
        return milliseconds(self.retry_backoff, "retry_backoff", allow_zero=True)

    @cached_property
    def pulse_ms(self) -> int:
        return milliseconds(self.pulse, "pulse")

    # A row may outlive its tier's entry in the config; it is then treated as routine.
    def deadline_for(self, tier: str) -> int:
        return self.deadlines.get(tier) or self.deadlines["routine"]

    def ladder_for(self, tier: str) -> list[int]:
        return self.ladders.get(tier) or self.ladders["routine"]


def load(home: Home) -> Config:
    path = Path(home.config)
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        return msgspec.convert(tomllib.loads(text), Config)
    except (OSError, ValueError, RigError) as error:
        cause = error.message if isinstance(error, RigError) else error
        raise Invalid("bad_config", f"{path}: {cause}", "correct the file and try again") from None
