"""Dollars as people and programs write them, held as whole billionths so that sums are exact."""

import re
from decimal import Decimal

from rigctl.errors import invalid

NANO = 10**9
MOST = 1_000_000  # up to here, a JSON number carries every billionth exactly
AMOUNT = r"\$?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)"


def nanos(value: str | float, name: str) -> int:
    """Read an amount. `name` is the flag or field to blame for a bad one."""
    match = re.fullmatch(AMOUNT, str(value).strip())
    if match is None:
        raise invalid(
            f"{name}: {value!r} is not an amount of dollars", "write it as 20 or 0.35, with no sign"
        )
    if (amount := Decimal(match[1])) > MOST:
        raise invalid(f"{name}: {value} is more than ${MOST:,}")
    return round(amount * NANO)


def dollars(amount: int) -> float:
    return amount / NANO


def spell(usd: float) -> str:
    """With cents, and as many more digits as it has."""
    whole, _, fraction = f"{usd:,.9f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
