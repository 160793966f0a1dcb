"""A connection to the local socket from asyncio. aiohttp would double a call's cost here."""

import asyncio
from math import inf

from rigctl.transport import PlainHttp, not_rigd

END_OF_HEAD = b"\r\n\r\n"


class Connection:
    """It makes one request at a time."""

    def __init__(
        self, http: PlainHttp, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.reusable = True
        self._http = http
        self._reader = reader
        self._writer = writer
        self._loop = asyncio.get_running_loop()
        self._due = inf  # when the reply that is awaited will be late
        self._timer: asyncio.Handle | None = None
        self._rings_at = inf

    @property
    def lost(self) -> bool:
        return self._reader.at_eof()

    async def post(self, name: str, body: bytes, allowance: float) -> tuple[int, bytes]:
        """The reply's status and body. After an error, the connection is of no more use."""
        self._due = self._loop.time() + allowance
        # A timer for each request would cost a tenth of the client's time, so one serves many.
        if self._due < self._rings_at:
            self._check_time()
        try:
            return await self._exchange(name, body)
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None
        except asyncio.LimitOverrunError, ValueError:
            raise not_rigd(self._http.place) from None
        finally:
            self._due = inf

    def close(self) -> None:
        """This also tells the daemon that a waiter has left."""
        self._due = inf
        self._check_time()
        self._writer.transport.abort()

    def _check_time(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._rings_at = None, self._due
        if self._due <= self._loop.time():
            self.reusable = False
            self._reader.set_exception(TimeoutError())
        elif self._due < inf:
            self._timer = self._loop.call_at(self._due, self._check_time)

    async def _exchange(self, name: str, body: bytes) -> tuple[int, bytes]:
        self._writer.write(self._http.request(name, body))
        return await self._reply(await self._reader.readuntil(END_OF_HEAD))

    async def _reply(self, head: bytes) -> tuple[int, bytes]:
        status, length, _ = self._http.read_head(head)
        return status, await self._reader.readexactly(length)


class Channel(Connection):
    """Its one request stays open. Each chunk of that is a batch, and is answered by a chunk."""

    _open = False

    async def _exchange(self, name: str, body: bytes) -> tuple[int, bytes]:
        reader, chunk = self._reader, b"%x\r\n%b\r\n" % (len(body), body)
        self._writer.write(chunk if self._open else self._http.opening("channel") + chunk)
        if not self._open and b"chunked" not in (head := await reader.readuntil(END_OF_HEAD)):
            self.reusable = False
            return await self._reply(head)
        self._open = True
        chunk = await reader.readexactly(int(await reader.readuntil(b"\r\n"), 16) + 2)
        if (status := int(chunk[:3])) != 200:
            self.reusable = False
        return status, chunk[3:-2]
