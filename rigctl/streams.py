"""Requests whose body or reply is streamed: uploads, downloads and server-sent events.

Each has a connection of its own, local or remote. A refusal raises `RigError`.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from io import IOBase

from rigctl.errors import Unavailable
from rigctl.remote import as_failure
from rigctl.session import error_from
from rigctl.transport import Attempts, Transport, must_resend

CHUNK = 1 << 16
SILENCE = 30  # seconds; an event stream shows life twice as often
Body = bytes | Iterable[bytes] | None  # a binary file will do
Headers = Mapping[str, str] | None


@contextmanager
def _response(
    transport: Transport, method: str, path: str, body: Body, headers: Headers, patience: float
) -> Iterator[HTTPResponse]:
    """One try at a request. Trouble with the connection, in the block too, raises OSError."""
    try:
        with closing(transport.connect()) as connection:
            connection.blocksize = CHUNK
            connection.sock.settimeout(transport.endpoint.timeout + patience)
            with suppress(ConnectionError):  # a refusal may come before the body is all sent
                connection.request(method, path, body, {**transport.headers, **(headers or {})})
            with connection.getresponse() as response:
                transport.daemon_version = response.getheader("Rig-Version")
                if response.status != 200:
                    reply = response.read()
                    if must_resend(response.status, reply):
                        raise ConnectionResetError
                    raise error_from(response.status, reply)
                yield response
    except (OSError, HTTPException) as error:
        raise as_failure(error, transport.endpoint.place) from None


def upload(
    transport: Transport, path: str, body: Body, headers: Headers = None, *, patience: float = 0
) -> bytes:
    """POST a body, and return the reply. `patience` is seconds more that the daemon may take.

    It is sent again after a lost reply if it has an `Idempotency-Key` and can be rewound.
    """
    attempts = Attempts(transport.endpoint)
    start = body.tell() if isinstance(body, IOBase) and body.seekable() else None
    repeatable = "Idempotency-Key" in (headers or {}) and (
        start is not None or not isinstance(body, Iterator)
    )
    while True:
        try:
            with _response(transport, "POST", path, body, headers, patience) as response:
                return response.read()
        except OSError as error:
            if isinstance(error, ConnectionResetError) and not repeatable:
                raise attempts.reply_lost() from None
            attempts.after(error)
        if isinstance(body, IOBase) and start is not None:
            body.seek(start)


def download(
    transport: Transport, path: str, headers: Headers = None, *, patience: float = 0
) -> Iterator[bytes]:
    """GET a reply, piece by piece. One that is cut short raises `interrupted`."""
    attempts, begun = Attempts(transport.endpoint), False
    while True:
        try:
            with _response(transport, "GET", path, None, headers, patience) as response:
                while piece := response.read(CHUNK):
                    begun = True
                    yield piece
                if response.length:
                    raise ConnectionResetError
                return
        except OSError as error:
            if begun:
                raise Unavailable(
                    "interrupted", "the daemon's reply was cut short", "try again"
                ) from None
            attempts.after(error)


def events(
    transport: Transport, path: str, after: int | None = None
) -> Iterator[tuple[int, bytes]]:
    """Follow an event stream, giving each id and its JSON. It resumes with no gap or repeat."""
    attempts = Attempts(transport.endpoint)
    while True:
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        try:
            with _response(transport, "GET", path, None, headers, SILENCE) as response:
                fields: dict[bytes, bytes] = {}
                for line in response:
                    if line != b"\n":
                        name, _, value = line.removesuffix(b"\n").partition(b": ")
                        fields[name] = value
                        continue
                    after = int(fields[b"id"]) if b"id" in fields else after
                    if b"data" in fields and after is not None:
                        attempts = Attempts(transport.endpoint)
                        yield after, fields[b"data"]
                    fields = {}
            raise ConnectionResetError
        except OSError as error:
            attempts.after(ConnectionResetError() if isinstance(error, TimeoutError) else error)
