"""Requests to the daemon from asyncio, with retries. Each request in flight has a connection."""

import asyncio
from typing import TYPE_CHECKING, cast

from rigctl.transport import Attempts, Endpoint, PlainHttp, must_resend, not_rigd

if TYPE_CHECKING:
    import aiohttp

IDLE_CONNECTIONS = 32


class AsyncTransport:
    """The local socket is spoken to directly, as aiohttp would double a call's cost here."""

    def __init__(self, endpoint: Endpoint, headers: dict[str, str]) -> None:
        self._endpoint = endpoint
        self._headers = headers
        self._plain = PlainHttp(endpoint.place, headers)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._http: aiohttp.ClientSession | None = None

    async def post(self, name: str, body: bytes, patience: float = 0) -> tuple[int, bytes]:
        """Call an operation, and return the reply's status and body."""
        endpoint = self._endpoint
        attempts = Attempts(endpoint)
        exchange = self._exchange_remotely if endpoint.remote else self._exchange
        while True:
            try:
                async with asyncio.timeout(endpoint.allowance(len(body), patience)):
                    status, reply = await exchange(name, body)
                if status != 200 and must_resend(status, reply):
                    raise ConnectionResetError
                return status, reply
            except OSError as error:
                await asyncio.to_thread(attempts.after, error)

    async def _exchange(self, name: str, body: bytes) -> tuple[int, bytes]:
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        place = self._endpoint.place
        reader, writer = (
            self._idle.pop() if self._idle else await asyncio.open_unix_connection(place)
        )
        keep = False
        try:
            writer.write(self._plain.request(name, body))
            status, length, _ = self._plain.read_head(await reader.readuntil(b"\r\n\r\n"))
            reply = await reader.readexactly(length)
            keep = len(self._idle) < IDLE_CONNECTIONS
            return status, reply
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None
        except asyncio.LimitOverrunError:
            raise not_rigd(place) from None
        finally:
            if keep:
                self._idle.append((reader, writer))
            else:
                writer.transport.abort()  # which also tells the daemon that a waiter has left

    async def _exchange_remotely(self, name: str, body: bytes) -> tuple[int, bytes]:
        import aiohttp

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
            async with self._http.post(f"/v1/{name}", data=body, allow_redirects=False) as response:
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
        while self._idle:
            self._idle.pop()[1].close()
        if self._http:
            await self._http.close()
            self._http = None
