"""`rigctl daemon`: the process itself."""

from msgspec import Struct

from rigctl.api.base import Api, Op, Request


class DaemonInfo(Struct):
    pid: int
    socket: str
    version: str
    store: str
    url: str | None = None  # where it serves remote seats


class DaemonReply(Struct):
    daemon: DaemonInfo


class Status(Request):
    """Say whether the daemon is running, without starting it."""


class DaemonApi[Mode](Api[Mode]):
    group = "daemon"

    status = Op(Status, DaemonReply)
