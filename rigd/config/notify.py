"""The `[notify]` table: how notices reach people who are not looking."""

import re
from functools import cached_property
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from rigctl.api.base import Duration
from rigctl.durations import milliseconds
from rigctl.errors import invalid

DESKTOP, TMUX = "desktop", "tmux"


class Route(Struct, forbid_unknown_fields=True):
    """A command or a webhook. Any of its settings may be a secret, so no message quotes one."""

    command: list[str] | None = None
    url: str | None = None
    format: Literal["json", "ntfy", "slack"] = "json"
    headers: dict[str, str] = {}
    seats: list[str] | None = None  # by default, every person
    action_only: bool = False

    def __repr__(self) -> str:
        return "Route(…)"

    def fault(self) -> str | None:
        if (self.command is None) == (self.url is None):
            return "give a command or a url, and not both"
        if self.url is None:
            if self.headers or self.format != "json":
                return "format and headers go with a url"
            if not (self.command and self.command[0]) or "\0" in "".join(self.command):
                return "command must name a program"
        elif not _is_web_address(self.url):
            return "url must be a whole http:// or https:// address"
        for name, value in self.headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isprintable()):
                return "each header needs a plain name, and a value of one line"
        return _fault_in_seats(self.seats)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _fault_in_seats(seats: list[str] | None) -> str | None:
    bare = [seat for seat in seats or () if "@" not in seat and seat.lower() != "human"]
    return f"write the seat {bare[0]!r} in full, as name@rig" if bare else None


class Notify(Struct, forbid_unknown_fields=True, dict=True):
    desktop: bool | list[str] = True
    gather: Duration = "1s"
    timeout: Duration = "10s"
    routes: dict[str, Route] = {}

    def __post_init__(self) -> None:
        _ = self.gather_ms, self.timeout_ms
        if isinstance(self.desktop, list) and (fault := _fault_in_seats(self.desktop)):
            raise invalid(f"notify.desktop: {fault}")
        for name, route in self.routes.items():
            if name in (DESKTOP, TMUX) or not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
                raise invalid(
                    f"notify.routes: name each with letters, digits and dashes, "
                    f"and not {DESKTOP} or {TMUX}"
                )
            if fault := route.fault():
                raise invalid(f"notify.routes.{name}: {fault}")

    @cached_property
    def gather_ms(self) -> int:
        return milliseconds(self.gather, "notify.gather", allow_zero=True)

    @cached_property
    def timeout_ms(self) -> int:
        return milliseconds(self.timeout, "notify.timeout")
