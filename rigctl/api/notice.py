"""Notices: `rigctl wait`, `ack` and `brief`."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.item import RowId


class Notice(Struct):
    """Something that a seat must hear of. With `action`, it stays until acted on or acked."""

    id: int
    seat: str
    kind: str
    item_id: str | None
    text: str
    action: bool
    priority: str
    created_at: datetime
    delivered_at: datetime | None


class Wait(Request):
    """Wait until you have new notices, and show them, most pressing first.

    Fetching changes nothing. `rigctl` confirms what it has printed; a program calls
    `notice.confirm` once it has dealt with them.
    """

    timeout: Annotated[
        Duration | None, doc("Give up after this long; 0 only looks.", "duration")
    ] = None
    limit: Annotated[int, doc("The most notices to return.", ge=1, le=limits.BATCH)] = 100

    @property
    def patience(self) -> Duration | None:
        return "3650d" if self.timeout is None else self.timeout


class ListNotices(Listing):
    """List your notices that are not yet acknowledged, delivered or not."""


class Confirm(Write):
    """Say that notices were shown. Those that only inform are thereby acknowledged."""

    ids: Annotated[list[int], doc("The notices' ids.", positional=True, limit=limits.BATCH)]


class Ack(Write):
    """Acknowledge notices: those named, those about the rows named, or all that you were shown."""

    ids: Annotated[
        list[str | int] | None,
        doc("Notice ids, rows or pools.", positional=True, limit=limits.BATCH),
    ] = None
    all: Annotated[bool, doc("Every notice of yours, even those not shown yet.")] = False


class Counted(Struct):
    count: int


class Brief(Request):
    """Get your bearings: what you hold, what is new, what was decided and what to run next."""


class Briefing(Struct):
    """`text` is the brief. `notices` are the ids of the new notices that it shows whole."""

    seat: str
    text: str
    held: int
    ready: int
    new: int
    notices: list[int]


class ShowTrail(Request):
    """Show how far a row has got with its seat: stored, delivered, acknowledged, claimed."""

    id: RowId


class Trail(Struct):
    """The times are those of the row's latest offer. A claim also acknowledges.

    `reached` is the last step taken, and `outstanding` are the notices that ask for action on it.
    """

    item_id: str
    destination: str
    state: str
    reached: str
    stored_at: datetime
    delivered_at: datetime | None
    acknowledged_at: datetime | None
    claimed_at: datetime | None
    rung: int
    outstanding: list[Notice]


class NoticeApi[Mode](Api[Mode]):
    group = "notice"

    wait = Op(Wait, Page[Notice])
    list = Op(ListNotices, Page[Notice])
    confirm = Op(Confirm, Counted, command=False)
    ack = Op(Ack, Counted)
    brief = Op(Brief, Briefing)
    trail = Op(ShowTrail, Trail)
