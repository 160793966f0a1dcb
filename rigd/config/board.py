"""The `[board]` table of `config.toml`."""

from urllib.parse import urlsplit

from msgspec import Struct

from rigctl.errors import invalid


class Board(Struct, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:0"
    url: str | None = None  # where browsers reach it, if not at `listen`

    def __post_init__(self) -> None:
        if self.url is not None:
            parts = urlsplit(self.url)
            if parts.scheme != "https" or not parts.hostname or parts.path.strip("/"):
                raise invalid("board.url must be https://HOST or https://HOST:PORT, with no path")
