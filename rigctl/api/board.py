"""`rigctl board`: the way in to the web board."""

from datetime import datetime

from msgspec import Struct

from rigctl.api.base import Api, Op, Request


class OpenBoard(Request):
    """Start the board if it is off, and make a one-time link that acts as you. People only."""


class Link(Struct):
    """With `loopback`, only a browser on the daemon's own machine can follow it."""

    url: str
    seat: str
    expires_at: datetime
    loopback: bool


class BoardLink(Struct):
    board: Link


class CloseBoard(Request):
    """Turn the board off, and sign everyone out of it. Controllers only."""


class BoardClosed(Struct):
    was_on: bool


class BoardApi[Mode](Api[Mode]):
    group = "board"

    open = Op(OpenBoard, BoardLink, command=False)
    close = Op(CloseBoard, BoardClosed, scope="admin", command=False)
