"""Reading the files that users name."""

import sys

from rigctl.errors import invalid, too_large


def read_text(path: str, what: str, limit: int) -> str:
    """The text of a file, or of standard input for `-`: UTF-8, or as its byte-order mark says."""
    import webencodings

    most = 2 * limit + 4  # UTF-16 takes up to twice the room; the daemon checks the exact size
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise invalid(f"{what}: cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        raise too_large(what, limit)
    try:
        return str(webencodings.decode(data, "utf-8", errors="strict")[0])
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise invalid(
            f"{what}: line {line} of {path} is not {error.encoding.upper()} text",
            "save the file as UTF-8",
        ) from None
