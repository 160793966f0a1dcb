"""Requests to the daemon from asyncio, with retries. Each request in flight has a connection."""

import asyncio
from asyncio import StreamReader, StreamWriter
from typing import TYPE_CHECKING, cast

from rigctl.api import limits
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
        self._idle: list[tuple[StreamReader, StreamWriter]] = []
        self._channels: list[tuple[StreamReader, StreamWriter]] = []  # idle too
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
        on_channel = name == "batch" and len(body) <= limits.CHANNEL
        idle, place = self._channels if on_channel else self._idle, self._endpoint.place
        while idle and idle[-1][0].at_eof():
            idle.pop()[1].close()
        fresh, keep = not idle, False
        reader, writer = await asyncio.open_unix_connection(place) if fresh else idle.pop()
        try:
            if on_channel:
                status, reply = await self._on_channel(reader, writer, body, fresh)
            else:
                writer.write(self._plain.request(name, body))
                status, reply = await self._reply(reader, await reader.readuntil(b"\r\n\r\n"))
            keep = len(idle) < IDLE_CONNECTIONS and (status == 200 or not on_channel)
            return status, reply
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None
        except (asyncio.LimitOverrunError, ValueError):
            raise not_rigd(place) from None
        finally:
            if keep:
                idle.append((reader, writer))
            else:
                writer.transport.abort()  # which also tells the daemon that a waiter has left

    async def _reply(self, reader: StreamReader, head: bytes) -> tuple[int, bytes]:
        status, length, _ = self._plain.read_head(head)
        return status, await reader.readexactly(length)

    async def _on_channel(
        self, reader: StreamReader, writer: StreamWriter, batch: bytes, fresh: bool
    ) -> tuple[int, bytes]:
        """A channel is a request that stays open. Each chunk of it is answered by a chunk."""
        opening = self._plain.opening("channel") if fresh else b""
        writer.write(b"%b%x\r\n%b\r\n" % (opening, len(batch), batch))
        if fresh and b"chunked" not in (head := await reader.readuntil(b"\r\n\r\n")):
            return await self._reply(reader, head)  # a refusal
        size = int(await reader.readuntil(b"\r\n"), 16)
        chunk = await reader.readexactly(size + 2)
        return int(chunk[:3]), chunk[3:-2]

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
        for idle in self._idle, self._channels:
            while idle:
                idle.pop()[1].close()
        if self._http:
            await self._http.close()
            self._http = None
