"""The daemon's log: rotated, with standard error in it and no token's secret."""

import logging
import os
import sys
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler

from rigctl.home import Home
from rigd.model.token import without_secrets

LARGEST = 5 << 20
KEPT = 3


class Discreet(logging.Formatter):
    """aiohttp logs the header that it could not parse, and that may be a token's."""

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


class WithStandardStreams(RotatingFileHandler):
    """Keeps standard output and error on the current file, for crashes and libraries' noise."""

    def _open(self) -> TextIOWrapper:
        stream = super()._open()
        for standard in (sys.stdout, sys.stderr):
            os.dup2(stream.fileno(), standard.fileno())
        return stream


def set_up(home: Home, *, background: bool) -> None:
    """In the foreground, the log also goes to standard error."""
    kind = WithStandardStreams if background else RotatingFileHandler
    handlers: list[logging.Handler] = [
        kind(home.log, "a", LARGEST, KEPT, "utf-8", errors="backslashreplace")
    ]
    if not background:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(Discreet("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=handlers)
    logging.captureWarnings(True)
    logging.getLogger("rigd").setLevel(logging.INFO)
