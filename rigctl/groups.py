"""The groups of methods that both Python clients have."""

from collections.abc import Callable
from typing import Any

from rigctl.api.artifact import ArtifactApi
from rigctl.api.audit import AuditApi
from rigctl.api.base import AnyOp
from rigctl.api.board import BoardApi
from rigctl.api.control import ControlApi
from rigctl.api.daemon import DaemonApi
from rigctl.api.evidence import EvidenceApi
from rigctl.api.fanout import FanoutApi
from rigctl.api.mailbox import MailboxApi
from rigctl.api.notice import NoticeApi
from rigctl.api.pool import PoolApi
from rigctl.api.project import ProjectApi
from rigctl.api.queue import QueueApi
from rigctl.api.route import RouteApi
from rigctl.api.seat import SeatApi
from rigctl.api.stream import StreamApi
from rigctl.api.token import TokenApi
from rigctl.api.view import ViewApi
from rigctl.api.watchdog import WatchdogApi


class Queue[Mode](
    QueueApi[Mode], ControlApi[Mode], MailboxApi[Mode], FanoutApi[Mode], EvidenceApi[Mode]
):
    """Every verb of `rigctl queue`."""


class Groups[Mode]:
    def __init__(self, call: Callable[[AnyOp, Any], Any]) -> None:
        self.queue: Queue[Mode] = Queue(call)
        self.seat: SeatApi[Mode] = SeatApi(call)
        self.notice: NoticeApi[Mode] = NoticeApi(call)
        self.watchdog: WatchdogApi[Mode] = WatchdogApi(call)
        self.view: ViewApi[Mode] = ViewApi(call)
        self.daemon: DaemonApi[Mode] = DaemonApi(call)
        self.stream: StreamApi[Mode] = StreamApi(call)
        self.project: ProjectApi[Mode] = ProjectApi(call)
        self.pool: PoolApi[Mode] = PoolApi(call)
        self.token: TokenApi[Mode] = TokenApi(call)
        self.artifact: ArtifactApi[Mode] = ArtifactApi(call)
        self.audit: AuditApi[Mode] = AuditApi(call)
        self.board: BoardApi[Mode] = BoardApi(call)
        self.route: RouteApi[Mode] = RouteApi(call)
