"""Commands that go on printing until they are stopped."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from rigctl.api.base import AnyOp
from rigctl.api.follow import Follower, Poll
from rigctl.cli.commands import Cli
from rigctl.cli.text import warn
from rigctl.errors import Unavailable


def follow[T](
    cli: Cli,
    op: AnyOp,
    request: Poll,
    news: Callable[[Any], Iterable[tuple[str, T]]],
    show: Callable[[T], None],
) -> None:
    connected = False

    def call(op: AnyOp, request: Poll) -> Any:
        nonlocal connected
        sys.stdout.flush()
        try:
            reply = cli.call(op, request)
        except Unavailable as error:
            if connected:
                warn(f"rigctl: the watch is cut off ({error.code}), and will resume by itself")
            connected = False
            raise
        connected = True
        # From here on it waits for a stopped daemon: starting one would undo `daemon stop`.
        cli.transport.endpoint.autostart = False
        return reply

    try:
        for entry in Follower(call, op, request, news):
            show(entry)
    finally:
        sys.stdout.flush()
