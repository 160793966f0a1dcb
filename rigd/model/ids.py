"""Ids. Their 8 hex digits are a record's number, scattered in a way that can be undone.

So a short id is unique and needs no index, a typo almost surely names nothing, and records made
together still sort together, which keeps index writes on few pages.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache

from rigctl.errors import NotFound

SPACE = 1 << 32
STRIDE = 40503  # odd, so it has an inverse
INVERSE = pow(STRIDE, -1, SPACE)
ITEM_ID = re.compile(r"(?:qitem-[0-9]{14}-)?[0-9a-f]{8}")


def scatter(no: int, salt: int) -> str:
    return f"{(salt + no * STRIDE) % SPACE:08x}"


def number_of(id: str, salt: int) -> int:
    return (int(id[-8:], 16) - salt) * INVERSE % SPACE


def stamped(prefix: str, no: int, salt: int, now: int) -> str:
    return f"{prefix}-{_stamp(now // 1000)}-{scatter(no, salt)}"


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).strftime("%Y%m%d%H%M%S")


def is_item_id(text: str) -> bool:
    return ITEM_ID.fullmatch(text.lower()) is not None


def means_item(text: str) -> bool:
    """Whether text that could name other things is meant as a row's id, even a mistyped one."""
    return is_item_id(text) or text.lower().startswith("qitem-")


def no_such_item(given: str) -> NotFound:
    if is_item_id(given):
        return NotFound("not_found", f"there is no row {given}", "rigctl queue list -a")
    return NotFound(
        "not_found",
        f"{given!r} is not a row's id",
        "an id reads qitem-<14 digits>-<8 hex>; the 8 hex alone will do",
    )
