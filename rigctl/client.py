"""The blocking Python client."""

from typing import Self

from rigctl import session
from rigctl.api.base import Blocking, Op, Request
from rigctl.base_client import BaseClient
from rigctl.transport import Transport


class Client(BaseClient[Blocking]):
    """One method per operation, such as `client.queue.create(...)`. Threads may share a client.

    A refusal raises `RigError`.
    """

    def _set_up(self) -> None:
        self._idle: list[Transport] = []

    def call[Reply](self, op: Op[..., Reply], request: Request) -> Reply:
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = self.transport()
        try:
            return session.call(transport, op, request)
        finally:
            self._idle.append(transport)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
