"""Telling a copy of some text from text that merely stands near it, and what replaces one."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, json

from rigd.domain.opening import summary_from
from rigd.domain.waits import EXTERNAL
from rigd.model.events import MARK
from rigd.model.record import Record
from rigd.model.replay import BLANKS

DISTINCTIVE = 12  # shorter text is a copy only if it is the whole of both
BEFORE_CUT = re.compile(f"[^…]{{{2 * DISTINCTIVE}}}(?=…)")


def is_text(name: str, value: Any) -> bool:
    """Not what the work depends on: a pool's stop file, or `blocked_on` but after `external:`."""
    if not isinstance(value, str) or value in BLANKS or name == "stop_file":
        return False
    return name != "blocked_on" or value.startswith(EXTERNAL)


def blank(kind: type[Record], name: str, value: str) -> str | None:
    """What is left in a field. One that holds JSON must still do so."""
    if name == "blocked_on":
        return EXTERNAL + MARK
    default: str | None = getattr(kind(""), name)
    try:
        json.decode(value)
    except DecodeError, RecursionError:
        return MARK
    return MARK if default == "" else default


def _squashed(text: str) -> str:
    return " ".join(text.split())


def _lines(text: str) -> Iterator[str]:
    return (line for line in map(_squashed, text.splitlines()) if len(line) >= DISTINCTIVE)


def _strings(text: str) -> Iterator[str]:
    """The distinctive strings within JSON, such as the tags of a list."""
    try:
        level = [json.decode(text)]
    except DecodeError, RecursionError:
        return
    for value in level:  # grows as it is walked
        if isinstance(value, dict | list):
            level += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value) >= DISTINCTIVE:
            yield _squashed(value)


class Secrets:
    """All the text that a redaction is to remove."""

    def __init__(self) -> None:
        self.whole: set[str] = set()
        self._exact: set[str] = set()
        self._lines: set[str] = set()

    def add(self, text: str) -> None:
        self.whole.add(_squashed(text))
        self._exact.update(_strings(text))
        self._lines.update(_lines(text))
        if text.strip():
            self._exact.add(summary_from(text))

    def share_a_line_with(self, text: str) -> bool:
        """As an edited copy would, but so would other text from the same template."""
        return not self._lines.isdisjoint(_lines(text))

    def copied_in(self, text: str) -> bool:
        """Whether text is, quotes, or is cut from any of them."""
        squashed = _squashed(text)
        for each in (squashed, *_strings(text)):
            if each in self.whole or each in self._exact:
                return True
        pieces = [squashed.rstrip("…"), *BEFORE_CUT.findall(squashed)]
        return any(
            secret in squashed or any(len(p) >= DISTINCTIVE and p in secret for p in pieces)
            for secret in self.whole
            if len(secret) >= DISTINCTIVE
        )
