"""What the blocking and the asyncio client share: who is calling, and where the daemon is."""

import os
from abc import ABC, abstractmethod
from typing import Any

from rigctl import wire
from rigctl.api.base import AnyOp, Request
from rigctl.groups import Groups
from rigctl.transport import Endpoint, Transport


class BaseClient[Mode](Groups[Mode], ABC):
    def __init__(
        self,
        seat: str | None = None,
        *,
        worker: str | None = None,
        token: str | None = None,
        home: str | os.PathLike[str] | None = None,
        url: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        autostart: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        """What is not given comes from `RIG_SEAT`, `RIG_WORKER`, `RIG_TOKEN` or `RIG_TOKEN_FILE`,
        `RIG_HOME`, `RIG_URL`, `RIG_CA_FILE`, `RIG_AUTOSTART` and `RIG_TIMEOUT`.
        """
        super().__init__(self.call)
        self.endpoint = Endpoint(
            home, url=url, ca_file=ca_file, autostart=autostart, timeout=timeout
        )
        self.headers = wire.identity_headers(seat, worker, token=token)
        self._set_up()

    @abstractmethod
    def _set_up(self) -> None: ...

    @abstractmethod
    def call(self, op: AnyOp, request: Request) -> Any: ...

    def transport(self) -> Transport:
        """A blocking transport of the caller's own, for `rigctl.streams`."""
        return Transport(self.endpoint, self.headers)
