"""What a command's output and usage file say: its result, its error and its cost."""

import json
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from rigctl import money
from rigctl.api import limits
from rigctl.api.base import Strict
from rigctl.api.pool import BudgetAdd
from rigctl.errors import invalid
from rigctl.json_files import read_values
from rigctl.work.commands import Ended

JSON_RESULT = 256 << 10
TEXT_RESULT = 16 << 10
ERROR = 2000
JSON_START = re.compile(r'^(?:\{\s*"|\[\s*\{)', re.MULTILINE)


class Usage(Strict):
    usd: int | float | str | None = None
    tokens: int | None = None


class Cost(Struct):
    nanos: int | None = None
    tokens: int | None = None

    def add(self, usage: Usage) -> None:
        if usage.usd is not None:
            self.nanos = (self.nanos or 0) + money.nanos(usage.usd, "its cost")
        if usage.tokens is not None:
            if not 0 <= usage.tokens <= 10**12:
                raise invalid(f"{usage.tokens} is not a count of tokens")
            self.tokens = (self.tokens or 0) + usage.tokens

    def report(self, pool: str | None, item: str, key: str) -> BudgetAdd | None:
        if self.nanos is None and self.tokens is None:
            return None
        usd = None if self.nanos is None else money.dollars(self.nanos)
        return BudgetAdd(pool, usd, self.tokens, item, key=key)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\0", "\ufffd")


def cost_of(ended: Ended, usage_file: Path) -> Cost:
    """The sum of the usage file's entries. What it does not say is taken from the output."""
    written, printed = Cost(), Cost()
    if usage_file.is_file() and usage_file.stat().st_size:
        for value in read_values(str(usage_file), "RIG_USAGE_FILE"):
            try:
                written.add(msgspec.convert(value, Usage, strict=False))
            except msgspec.ValidationError as error:
                raise invalid(f"RIG_USAGE_FILE: {error}") from None
    if written.nanos is not None:
        return written
    # A session's total runs on, so its last counts. A script may run several sessions.
    totals = {str(each.get("session_id")): each for each in _totals_in(_text(ended.stdout))}
    for total in totals.values():
        printed.add(Usage(total["total_cost_usd"], _tokens_in(total.get("usage"))))
    return Cost(printed.nanos, written.tokens or printed.tokens)


def _totals_in(text: str) -> Iterator[dict[str, Any]]:
    """The objects with a `total_cost_usd`, in JSON that starts a line among any other output."""
    decode, end = json.JSONDecoder().raw_decode, 0
    last = text.rfind('"total_cost_usd"')
    while start := JSON_START.search(text, end, max(last + 1, 0)):
        end = start.end()
        with suppress(ValueError, RecursionError):
            value, end = decode(text, start.start())
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, dict) and part.get("total_cost_usd") is not None:
                    yield part


def _tokens_in(usage: Any) -> int | None:
    names = ("input", "output", "cache_creation_input", "cache_read_input")
    counts = [usage.get(f"{name}_tokens") for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if type(count) is int) or None


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def result_of(ended: Ended) -> Any:
    """A JSON object or array as it is; any other output as `{"output": its end}`."""
    if len(ended.stdout) <= JSON_RESULT:
        with suppress(ValueError, RecursionError):
            if 0 < _depth(value := msgspec.json.decode(ended.stdout)) <= limits.JSON_DEPTH:
                return value
    if not (text := _text(ended.stdout[-TEXT_RESULT:])):
        return None
    return {"output": text} | ({"truncated": True} if len(ended.stdout) > TEXT_RESULT else {})


def error_of(ended: Ended) -> str:
    code = ended.code or 0
    if ended.stopped_by == "timeout":
        how = "timed out"
    elif code < 0:
        how = f"killed by signal {-code} ({signal.strsignal(-code)})"
    else:
        how = f"exit {code}"
    said = _text((ended.stderr.strip() or ended.stdout.strip())[-ERROR:])
    return f"{how}: {said}" if said else how
