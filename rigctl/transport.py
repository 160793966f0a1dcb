"""Blocking requests to the daemon, with retries. It is on the path of every command and hook.

Importing `socket` and `http.client` would cost more than the rest of a hook, so the plain
request and reply that the daemon's own socket needs are written out here.
"""

import _socket
import os
import time

from rigctl.errors import RigError, Unavailable, invalid
from rigctl.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from http.client import HTTPConnection

RETRY_FOR = 10.0
STOPPING = b'{"error":{"code":"stopping"'


class Endpoint:
    """Where the daemon is, how long to wait for it, and whether to start it."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        autostart: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        self.home = Home(home)
        self.socket = self.home.socket()
        self.autostart = os.environ.get("RIG_AUTOSTART") != "0" if autostart is None else autostart
        self.retry_for = RETRY_FOR
        try:
            self.timeout = timeout or float(os.environ.get("RIG_TIMEOUT") or 20)
        except ValueError:
            self.timeout = 0
        if not 0 < self.timeout < 1e9:
            raise invalid("RIG_TIMEOUT must be a number of seconds, above zero")

    def allowance(self, size: int, patience: float) -> float:
        """Seconds to wait for the reply to a request of this many bytes."""
        return self.timeout * (1 + size / (4 << 20)) + patience


class Attempts:
    """Decides, after each failure of one request, whether and when to send it again.

    Every write carries an idempotency key, so sending it again is always safe.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._pause = 0.0
        self._give_up_at = self._last_at = 0.0
        self._sent = False

    def after(self, error: OSError) -> None:
        """Start the daemon or pause, so that the next try may work; or raise."""
        endpoint, now = self._endpoint, time.monotonic()
        if now - self._last_at > endpoint.retry_for:  # the first failure, or one after a long wait
            self._give_up_at, self._pause = now + endpoint.retry_for, 0.005
        self._last_at = now
        absent = isinstance(error, FileNotFoundError | ConnectionRefusedError)
        if isinstance(error, PermissionError):
            raise _sandboxed(endpoint, error)
        if isinstance(error, TimeoutError):
            raise not_responding("it did not answer in time, and a write may yet take effect")
        if not absent and not isinstance(error, ConnectionError | BlockingIOError):
            raise Unavailable("unavailable", f"cannot reach {endpoint.socket}: {error}")
        self._sent = self._sent or not absent
        if absent and not (endpoint.autostart or self._sent):
            raise not_running(endpoint.home)
        if now >= self._give_up_at:
            if absent and not self._sent:
                raise not_responding("it holds its lock but takes no connections")
            raise Unavailable(
                "reply_lost",
                "the daemon went away before it answered, so a write may or may not be stored",
                "look before you repeat it: rigctl queue list -a",
            )
        if absent and endpoint.autostart:
            from rigctl.process import start

            if start(endpoint.home):
                self._give_up_at += time.monotonic() - now
                self._last_at = time.monotonic()
                return
        time.sleep(self._pause)
        self._pause = min(self._pause * 2, 0.25)


def not_running(home: Home) -> Unavailable:
    return Unavailable(
        "not_running", f"the daemon for {home.path} is not running", "rigctl daemon start"
    )


def not_responding(how: str) -> Unavailable:
    return Unavailable(
        "not_responding",
        f"the daemon is not responding: {how}",
        "see rigctl daemon logs; to restart it: rigctl daemon stop",
    )


def _sandboxed(endpoint: Endpoint, error: OSError) -> Unavailable:
    from errno import EPERM

    if error.errno != EPERM:
        return Unavailable("unavailable", f"you may not open {endpoint.socket}", "check RIG_HOME")
    return Unavailable(
        "sandboxed",
        f"blocked by a sandbox: this process may not connect to {endpoint.socket}",
        "use the MCP server (rigctl mcp), which runs outside it, or allow that socket",
    )


class Transport:
    """One kept-alive connection. It is not safe to share between threads."""

    def __init__(self, endpoint: Endpoint, headers: dict[str, str]) -> None:
        self.endpoint = endpoint
        self.headers = headers
        self.daemon_version: str | None = None
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._head = f"Host: rigd\r\nContent-Type: application/json\r\n{lines}".encode()
        self._socket: _socket.socket | None = None

    def post(self, name: str, body: bytes, patience: float = 0) -> tuple[int, bytes]:
        """Call an operation, and return the reply's status and body."""
        attempts = Attempts(self.endpoint)
        while True:
            try:
                status, reply = self._exchange(name, body, patience)
                if status == 503 and reply.startswith(STOPPING):
                    raise ConnectionResetError
                return status, reply
            except BaseException as error:
                self.close()  # or the next request could read this one's reply
                if not isinstance(error, OSError):
                    raise
                attempts.after(error)

    def _connect(self) -> _socket.socket:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.settimeout(self.endpoint.timeout)
            connection.connect(self.endpoint.socket)
        except OSError:
            connection.close()
            raise
        return connection

    def _exchange(self, name: str, body: bytes, patience: float) -> tuple[int, bytes]:
        connection = self._socket = self._socket or self._connect()
        connection.settimeout(self.endpoint.allowance(len(body), patience))
        start = b"POST /v1/%s HTTP/1.1\r\nContent-Length: %d\r\n" % (name.encode(), len(body))
        connection.sendall(start + self._head + b"\r\n" + body)
        received = bytearray()
        while (end := received.find(b"\r\n\r\n")) < 0:
            received += _receive(connection)
        first, *lines = received[:end].decode("latin-1").lower().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines if ": " in line)
        if not first.startswith("http/1.") or "content-length" not in headers:
            raise RigError("bad_reply", f"what listens on {self.endpoint.socket} is not rigd")
        while len(received) < end + 4 + int(headers["content-length"]):
            received += _receive(connection)
        self.daemon_version = headers.get("rig-version")
        return int(first.split()[1]), bytes(received[end + 4 :])

    def stream_connection(self) -> "HTTPConnection":
        """A new connection for a streamed request or reply. Send `headers` with the request."""
        from http.client import HTTPConnection
        from socket import socket

        attempts = Attempts(self.endpoint)
        while True:
            try:
                connected = socket(fileno=self._connect().detach())
                break
            except OSError as error:
                attempts.after(error)
        connection = HTTPConnection("rigd")
        connected.settimeout(None)
        connection.sock = connected
        return connection

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None


def _receive(connection: _socket.socket) -> bytes:
    if chunk := connection.recv(1 << 16):
        return chunk
    raise ConnectionResetError
