"""The blocking Python client."""

import os
from typing import Self, TypeVar

from rigctl import session, wire
from rigctl.api.base import Blocking, Op, Request
from rigctl.groups import Groups
from rigctl.transport import Endpoint, Transport

Reply = TypeVar("Reply")


class Client(Groups[Blocking]):
    """One method per operation, such as `client.queue.create(...)`. Threads may share a client.

    What is not given comes from `RIG_SEAT`, `RIG_WORKER`, `RIG_TOKEN` or `RIG_TOKEN_FILE`,
    `RIG_HOME`, `RIG_URL`, `RIG_CA_FILE`, `RIG_AUTOSTART` and `RIG_TIMEOUT`.
    A refusal raises `RigError`.
    """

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
        super().__init__(self.call)
        self.endpoint = Endpoint(
            home, url=url, ca_file=ca_file, autostart=autostart, timeout=timeout
        )
        self.headers = wire.identity_headers(seat, worker, token=token)
        self._idle: list[Transport] = []

    def call(self, op: Op[..., Reply], request: Request) -> Reply:
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = self.transport()
        try:
            return session.call(transport, op, request)
        finally:
            self._idle.append(transport)

    def transport(self) -> Transport:
        """A transport of the caller's own, for `rigctl.streams`."""
        return Transport(self.endpoint, self.headers)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
