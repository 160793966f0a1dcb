"""Text for a terminal. Whatever users wrote passes through `clean`, so it stays text."""

import os
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
lazy from unicodedata import combining, east_asian_width

from rigctl.durations import spell

# Controls, and the marks that reorder a line, are shown as escapes.
UNSAFE = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
ESCAPES = {code: ascii(chr(code))[1:-1] for code in UNSAFE if chr(code) not in "\n\t"}
JSON_ESCAPES = {code: f"\\u{code:04x}" for code in UNSAFE if code >= 0x7F}
COLOURS = {
    **dict.fromkeys(("done", "working"), "32"),
    **dict.fromkeys(("blocked", "parked", "urgent"), "33"),
    **dict.fromkeys(("in-progress",), "36"),
    **dict.fromkeys(("failed", "denied", "expired", "exhausted", "revoked"), "31"),
    **dict.fromkeys(("critical", "stalled-after-claim"), "31"),
}
WIDEST_CELL = 100


def clean(text: str) -> str:
    return text if text.isprintable() else text.replace("\r\n", "\n").translate(ESCAPES)


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(clean(text).split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def say(text: str) -> None:
    """Print text that may hold users' words."""
    sys.stdout.write(clean(text) + "\n")


def warn(text: str) -> None:
    sys.stdout.flush()
    sys.stderr.write(clean(text) + "\n")


def say_json(body: bytes) -> None:
    text = body.decode()
    sys.stdout.write((text if text.isprintable() else text.translate(JSON_ESCAPES)) + "\n")


def short(id: str) -> str:
    """A row's last 8 hex digits, which name it as well as the whole."""
    return id[-8:] if id.startswith("qitem-") and len(id) == 29 else id


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    return f"{spell(seconds * 1000)} ago" if seconds >= 0 else f"in {spell(seconds * 1000)}"


def local(time: datetime) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def _listed(values: Iterable[object]) -> str:
    words = [str(value) for value in values]
    return (" | " if any("," in word for word in words) else ", ").join(words)


def cell(value: object) -> str:
    if value is None or value == []:
        return "-"
    if isinstance(value, datetime):
        return ago(value)
    if isinstance(value, list):
        return one_line(_listed(value), WIDEST_CELL)
    return one_line(short(str(value)), WIDEST_CELL)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def _paint(text: str, colour: str | None) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if colour else text


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Print aligned columns. On a terminal, colour them and cut the last to fit."""
    lines = [[cell(value) for value in row] for row in rows]
    if not lines:
        say(empty)
        return
    lines.insert(0, [one_line(column).upper() for column in columns])
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    terminal = sys.stdout.isatty()
    colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    room = os.get_terminal_size().columns - sum(widths[:-1]) - 2 * len(widths) if terminal else 0
    output = []
    for line in lines:
        if room >= 20:
            line[-1] = one_line(line[-1], room)
        padded = [
            _paint(text, (colour and ("1" if line is lines[0] else COLOURS.get(text))) or None)
            + " " * (width - _width(text))
            for text, width in zip(line, widths, strict=True)
        ]
        output.append("  ".join(padded).rstrip() + "\n")
    sys.stdout.write("".join(output))


def facts(pairs: Iterable[tuple[str, object]]) -> None:
    """Print `name  value` lines, leaving out what is empty."""
    shown = [(name, value) for name, value in pairs if value is not None and value != []]
    width = max(len(name) for name, _ in shown)
    for name, value in shown:
        if isinstance(value, datetime):
            value = f"{local(value)} ({ago(value)})"
        elif isinstance(value, list):
            value = _listed(value)
        say(f"{name:<{width}}  " + str(value).replace("\n", "\n" + " " * (width + 2)))
