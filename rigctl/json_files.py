"""Reading JSON files so that a mistake is named by its line, and no value is lost on the way."""

import json
import math
import re
from collections import Counter
from typing import Any

from rigctl.api import limits
from rigctl.errors import invalid, too_large
from rigctl.files import read_text

SPACE = re.compile(r"[\s\ufeff]*")  # joining files leaves their byte-order marks between values
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON has")
    return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(twice, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {twice!r} twice")
    return found


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, object_pairs_hook=_object)


def read_values(path: str, what: str) -> list[Any]:
    """The values of a file: one for a JSON document, and one a line for JSON Lines."""
    text = re.sub(r"\r\n?", "\n", read_text(path, what, limits.REQUEST))
    values: list[Any] = []
    end = 0
    while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            if values and "\n" not in text[end:start]:
                raise json.JSONDecodeError("Expecting a new line", text, start)
            value, end = _decoder.raw_decode(text, start)
            if SURROGATE.search(text, start, end):
                json.dumps(value, ensure_ascii=False).encode()  # which half of a pair fails
        except json.JSONDecodeError as error:
            found = text[error.pos : error.pos + 30].partition("\n")[0]
            raise invalid(
                f"{what}: line {error.lineno} of {path} is not JSON: "
                f"{error.msg.removesuffix(' at')}, at {repr(found) if found else 'its end'}",
                "JSON quotes its strings, and has no comments, code fences or trailing commas",
            ) from None
        except ValueError as error:
            line = text.count("\n", 0, start) + 1
            raise invalid(f"{what}: in the value from line {line} of {path}, {error}") from None
        except RecursionError:
            raise too_large(f"the JSON depth of {path}", limits.JSON_DEPTH, "levels") from None
        values.append(value)
    if not values:
        raise invalid(f"{what}: {path} is empty")
    return values
