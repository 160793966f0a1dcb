"""What the daemon says of itself."""

import os

from rigctl import __version__
from rigctl.api.daemon import DaemonApi, DaemonInfo, DaemonReply, Status
from rigd.queries.context import Context, handler


@handler(DaemonApi.status)
async def status(cx: Context, request: Status) -> DaemonReply:
    socket, store = cx.service.home.socket(), cx.store.engine.description
    return DaemonReply(DaemonInfo(os.getpid(), socket, __version__, store, cx.service.url))
