"""Blocking requests to the daemon, with retries. It is on the path of every command and hook.

Importing `socket` and `http.client` would cost more than the rest of a hook, so the plain
request and reply that the daemon's own socket needs are written out here.
"""

import _socket
import os
import time
lazy from errno import EPERM
lazy from http.client import HTTPConnection, HTTPException
lazy from socket import socket

from rigctl.errors import RigError, Unavailable, invalid
from rigctl.home import Home
lazy from rigctl.process import start
lazy from rigctl.remote import Remote, as_failure

RETRY_FOR = 10.0
STOPPING = b'{"error":{"code":"stopping"'


class Endpoint:
    """Where the daemon is, how long to wait for it, and whether to start it.

    `RIG_URL` names a remote daemon, and applies unless a `home` is given.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        autostart: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        self.home = Home(home)
        self.remote: Remote | None = None
        url = url or (None if home else os.environ.get("RIG_URL"))
        if url:
            self.remote = Remote(url, ca_file)
        self.place = self.remote.url if self.remote else self.home.socket()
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


def must_resend(status: int, reply: bytes) -> bool:
    """Whether a reply says that the daemon is stopping, or that a proxy has lost it."""
    return status in (502, 504) or (status == 503 and reply.startswith(STOPPING))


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
            raise self._unreachable(error)
        self._sent = self._sent or not absent
        autostart = endpoint.autostart and not endpoint.remote
        if absent and not (autostart or self._sent):
            raise self._unreachable(error) if endpoint.remote else not_running(endpoint.home)
        if now >= self._give_up_at:
            if absent and not self._sent:
                raise not_responding("it holds its lock but takes no connections")
            raise self.reply_lost()
        if absent and autostart and start(endpoint.home):
            self._give_up_at += time.monotonic() - now
            self._last_at = time.monotonic()
            return
        time.sleep(self._pause)
        self._pause = min(self._pause * 2, 0.25)

    def reply_lost(self) -> Unavailable:
        remote = self._endpoint.remote
        hint = "look before you repeat it: rigctl queue list -a"
        if remote and not remote.secure:  # a TLS listener hangs up on plain HTTP
            hint += "; if the daemon has a certificate, RIG_URL must start with https://"
        return Unavailable(
            "reply_lost",
            "the daemon went away before it answered, so a write may or may not be stored",
            hint,
        )

    def _unreachable(self, error: OSError) -> Unavailable:
        endpoint = self._endpoint
        if endpoint.remote:
            return endpoint.remote.unreachable(error)
        return Unavailable("unavailable", f"cannot reach {endpoint.place}: {error}")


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


def not_rigd(place: str) -> RigError:
    return RigError("bad_reply", f"what listens on {place} is not rigd", "rigctl doctor")


def _sandboxed(endpoint: Endpoint, error: OSError) -> Unavailable:
    if error.errno != EPERM:
        return Unavailable("unavailable", f"you may not open {endpoint.place}", "check RIG_HOME")
    return Unavailable(
        "sandboxed",
        f"blocked by a sandbox: this process may not connect to {endpoint.place}",
        "use the MCP server (rigctl mcp), which runs outside it, or allow that socket",
    )


class PlainHttp:
    """All the HTTP that the daemon's own socket needs: a request, and a reply of known length."""

    def __init__(self, place: str, headers: dict[str, str]) -> None:
        self.place = place
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._headers = f"Host: rigd\r\nContent-Type: application/json\r\n{lines}".encode()

    def request(self, name: str, body: bytes) -> bytes:
        form = b"POST /v1/%b HTTP/1.1\r\nContent-Length: %d\r\n%b\r\n%b"
        return form % (name.encode(), len(body), self._headers, body)

    def opening(self, name: str) -> bytes:
        """The start of a request whose body follows in chunks."""
        form = b"POST /v1/%b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n%b\r\n"
        return form % (name.encode(), self._headers)

    def read_head(self, head: bytes | bytearray) -> tuple[int, int, str | None]:
        """A reply's status, the length of its body, and the daemon's version."""
        first, *lines = head.decode("latin-1").lower().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines if ": " in line)
        if not first.startswith("http/1.") or "content-length" not in headers:
            raise not_rigd(self.place)
        return int(first.split()[1]), int(headers["content-length"]), headers.get("rig-version")


class Transport:
    """One kept-alive connection. It is not safe to share between threads."""

    def __init__(self, endpoint: Endpoint, headers: dict[str, str]) -> None:
        self.endpoint = endpoint
        self.headers = headers
        self.daemon_version: str | None = None
        self._plain = PlainHttp(endpoint.place, headers)
        self._socket: _socket.socket | None = None
        self._http: HTTPConnection | None = None

    def post(self, name: str, body: bytes, patience: float = 0) -> tuple[int, bytes]:
        """Call an operation, and return the reply's status and body."""
        attempts = Attempts(self.endpoint)
        exchange = self._exchange_remotely if self.endpoint.remote else self._exchange
        while True:
            try:
                status, reply = exchange(name, body, patience)
                if status != 200 and must_resend(status, reply):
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
            connection.connect(self.endpoint.place)
        except OSError:
            connection.close()
            raise
        return connection

    def _exchange(self, name: str, body: bytes, patience: float) -> tuple[int, bytes]:
        connection = self._socket = self._socket or self._connect()
        connection.settimeout(self.endpoint.allowance(len(body), patience))
        connection.sendall(self._plain.request(name, body))
        received = bytearray()
        while (end := received.find(b"\r\n\r\n")) < 0:
            received += _receive(connection)
        status, length, self.daemon_version = self._plain.read_head(received[:end])
        while len(received) < end + 4 + length:
            received += _receive(connection)
        return status, bytes(received[end + 4 :])

    def _exchange_remotely(self, name: str, body: bytes, patience: float) -> tuple[int, bytes]:
        try:
            if self._http is None or self._http.sock is None:
                self._http = self.connect()
            self._http.sock.settimeout(self.endpoint.allowance(len(body), patience))
            headers = self.headers | {"Content-Type": "application/json"}
            self._http.request("POST", f"/v1/{name}", body, headers)
            response = self._http.getresponse()
            self.daemon_version = response.getheader("Rig-Version")
            return response.status, response.read()
        except (OSError, HTTPException) as error:
            raise as_failure(error, self.endpoint.place) from None

    def connect(self) -> HTTPConnection:
        """One try at a new connection. `rigctl.streams` makes requests on these."""
        if self.endpoint.remote:
            return self.endpoint.remote.connect(self.endpoint.timeout)
        connection = HTTPConnection("rigd")
        connection.sock = socket(fileno=self._connect().detach())
        return connection

    def close(self) -> None:
        for connection in (self._socket, self._http):
            if connection:
                connection.close()
        self._socket = self._http = None


def _receive(connection: _socket.socket) -> bytes:
    if chunk := connection.recv(1 << 16):
        return chunk
    raise ConnectionResetError
