"""Reading the files that users name."""

import os
import sys

lazy import webencodings

from rigctl.errors import invalid, too_large


def read_text(path: str, what: str, limit: int) -> str:
    """The text of a file, or of standard input for `-`.

    A byte-order mark says what its encoding is. Without one it is `RIG_ENCODING`, or UTF-8.
    """
    most = 2 * limit + 4  # UTF-16 takes up to twice the room; the daemon checks the exact size
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise invalid(f"{what}: cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        raise too_large(what, limit)
    encoding = os.environ.get("RIG_ENCODING") or "utf-8"
    try:
        text = str(webencodings.decode(data, encoding, errors="strict")[0])
    except LookupError:
        raise invalid(f"RIG_ENCODING: there is no encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise invalid(
            f"{what}: line {line} of {path} is not {error.encoding.upper()} text",
            "save it as UTF-8, or name its encoding, as in RIG_ENCODING=windows-1252",
        ) from None
    if "\0" in text:
        raise invalid(
            f"{what}: {path} holds a NUL character, so it is not text",
            "if it is UTF-16 with no byte-order mark, set RIG_ENCODING=utf-16le",
        )
    return text
