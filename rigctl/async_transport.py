"""Requests to the daemon from asyncio, with retries. Each request in flight has a connection."""

import asyncio
from typing import cast

lazy import aiohttp

from rigctl.api import limits
from rigctl.async_connection import Channel, Connection
from rigctl.transport import Attempts, Endpoint, PlainHttp, must_resend, not_rigd

IDLE_CONNECTIONS = 32


class AsyncTransport:
    def __init__(self, endpoint: Endpoint, headers: dict[str, str]) -> None:
        self._endpoint = endpoint
        self._headers = headers
        self._plain = PlainHttp(endpoint.place, headers)
        self._idle: dict[type[Connection], list[Connection]] = {Connection: [], Channel: []}
        self._http: aiohttp.ClientSession | None = None

    async def post(self, name: str, body: bytes, patience: float = 0) -> tuple[int, bytes]:
        """Call an operation, and return the reply's status and body."""
        endpoint = self._endpoint
        attempts, allowance = Attempts(endpoint), endpoint.allowance(len(body), patience)
        exchange = self._exchange_remotely if endpoint.remote else self._exchange
        while True:
            try:
                status, reply = await exchange(name, body, allowance)
                if status != 200 and must_resend(status, reply):
                    raise ConnectionResetError
                return status, reply
            except OSError as error:
                await asyncio.to_thread(attempts.after, error)

    async def _exchange(self, name: str, body: bytes, allowance: float) -> tuple[int, bytes]:
        kind = Channel if name == "batch" and len(body) <= limits.CHANNEL else Connection
        idle = self._idle[kind]
        while idle and idle[-1].lost:
            idle.pop().close()
        if idle:
            connection = idle.pop()
        else:
            async with asyncio.timeout(allowance):
                streams = await asyncio.open_unix_connection(self._endpoint.place)
            connection = kind(self._plain, *streams)
        try:
            reply = await connection.post(name, body, allowance)
        except BaseException:
            connection.close()
            raise
        if connection.reusable and len(idle) < IDLE_CONNECTIONS:
            idle.append(connection)
        else:
            connection.close()
        return reply

    async def _exchange_remotely(
        self, name: str, body: bytes, allowance: float
    ) -> tuple[int, bytes]:
        remote = self._endpoint.remote
        assert remote
        if self._http is None:
            self._http = aiohttp.ClientSession(
                remote.url,
                connector=aiohttp.TCPConnector(ssl=remote.tls or True, limit=0),
                headers=self._headers | {"Content-Type": "application/json"},
                skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
        try:
            async with (
                asyncio.timeout(allowance),
                self._http.post(f"/v1/{name}", data=body, allow_redirects=False) as response,
            ):
                return response.status, await response.read()
        except aiohttp.ClientConnectorCertificateError as error:
            raise cast(OSError, error.certificate_error) from None
        except aiohttp.ClientConnectorError as error:
            raise error.os_error from None
        except aiohttp.ClientResponseError:
            raise not_rigd(remote.url) from None
        except aiohttp.ClientError:
            raise ConnectionResetError from None

    async def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()
        if self._http:
            await self._http.close()
            self._http = None
