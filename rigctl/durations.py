"""Durations as people write them (`90s`, `1h30m`, `2d`, bare seconds), in milliseconds."""

import re

from rigctl.errors import invalid

UNITS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
LONGEST = 3650 * UNITS["d"]
PART = r"([0-9]+(?:\.[0-9]+)?) ?(ms|[wdhms]) ?"


def milliseconds(value: str | float, name: str, *, allow_zero: bool = False) -> int:
    """Read a duration. `name` is the flag or setting to blame for a bad one."""
    text = value.strip().lower() if isinstance(value, str) else f"{value:f}"
    if text[-1:].isdigit() and text.replace(".", "", 1).isdigit():
        text += "s"
    if not re.fullmatch(f"(?:{PART})+", text):
        raise invalid(
            f"{name}: {value!r} is not a duration", "write it as 90s, 15m, 1h30m, 2d or seconds"
        )
    total = sum(float(count) * UNITS[unit] for count, unit in re.findall(PART, text))
    if total > LONGEST:
        raise invalid(f"{name}: {value!r} is longer than ten years")
    if total < 1 and not allow_zero:
        raise invalid(f"{name} must be longer than zero")
    return round(total)


def spell(span: float) -> str:
    """A span of milliseconds in its two largest units, such as `1h30m`."""
    left = round(abs(span) / 1000) * 1000
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
