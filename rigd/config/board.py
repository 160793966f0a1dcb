"""The `[board]` table of `config.toml`."""

from urllib.parse import urlsplit

from msgspec import Struct

from rigctl.address import host_and_port, is_loopback
from rigctl.errors import invalid


class Board(Struct, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:0"
    url: str | None = None  # where browsers reach it, if not at `listen`

    def __post_init__(self) -> None:
        if self.url is not None:
            parts = urlsplit(self.url)
            if parts.scheme != "https" or not parts.hostname or parts.path.strip("/"):
                raise invalid("board.url must be https://HOST or https://HOST:PORT, with no path")
        if not self.is_loopback() and self.url is None:
            raise invalid("board.listen is not loopback, so board.url must say how to reach it")

    def is_loopback(self) -> bool:
        try:
            host, port = host_and_port(self.listen)
        except ValueError:
            port = None
        if port is None:
            raise invalid(f"board.listen: {self.listen!r} is not HOST:PORT")
        return is_loopback(host)
