"""`rigctl seat`: the agents and people that work can be addressed to."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Listing, Op, Page, Write, doc


class Seat(Struct):
    name: str
    rig: str
    kind: str
    lead: str | None
    retired: bool


class SeatLoad(Seat):
    last_seen: datetime | None
    pending: int
    in_progress: int
    blocked: int


class AddSeats(Write):
    """Add seats. Adding one again only changes its lead, or brings it out of retirement."""

    seats: Annotated[list[str], doc("Names, as name@rig.", positional=True, limit=limits.BATCH)]
    human: Annotated[bool, doc("These seats are people.")] = False
    lead: Annotated[str | None, doc("The seat to tell when their work is stuck.")] = None


class ListSeats(Listing):
    """List seats, with when each was last seen and its open work."""

    all: Annotated[bool, doc("Include retired seats.", short="-a")] = False
    all_rigs: Annotated[bool, doc("Cover every rig.", short="-A")] = False


class RetireSeat(Write):
    """Retire a seat, and move its open work to another."""

    seat: Annotated[str, doc("The seat to retire.", positional=True)]
    to: Annotated[str, doc("The seat that takes over.")]


class Retired(Struct):
    seat: Seat
    to: str
    moved: int


class SeatApi[Mode](Api[Mode]):
    group = "seat"

    add = Op(AddSeats, Page[Seat], scope="admin")
    list = Op(ListSeats, Page[SeatLoad])
    retire = Op(RetireSeat, Retired, scope="admin")
