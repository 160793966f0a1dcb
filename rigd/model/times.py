"""Times are stored as milliseconds since 1970, and shown in UTC."""

from datetime import UTC, datetime
from functools import lru_cache

from rigctl.errors import invalid


@lru_cache(maxsize=256)  # a batch's rows share a few values
def moment(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / 1000, UTC)


def maybe_moment(ms: int | None) -> datetime | None:
    return moment(ms) if ms else None


def to_ms(time: datetime, name: str) -> int:
    if not 1971 <= time.year <= 2999:
        raise invalid(f"{name}: the year {time.year} is out of range")
    return round(time.timestamp() * 1000)


def spell_time(ms: int) -> str:
    return moment(ms).strftime("%Y-%m-%dT%H:%M:%SZ")
