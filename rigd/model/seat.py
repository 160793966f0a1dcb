"""Seats, and what is kept for each: when it was last seen, its tokens and its notices."""

from rigd.model.record import Record

HOST = "host"
HUMAN = f"human@{HOST}"


class Seat(Record):
    table = "seat"

    rig: str = ""
    kind: str = "agent"
    lead: str | None = None
    retired_to: str | None = None
    created_at: int = 0


class Presence(Record):
    table = "presence"
    chained = False

    seen_at: int | None = None
    moved_at: int | None = None  # the last sign of progress on work addressed to it


class Notice(Record):
    """An outstanding notice. Acknowledging one deletes it; a newer one with its id replaces it."""

    table = "notice"
    chained = False

    no: int = 0
    seat: str = ""
    kind: str = ""
    subject: str = ""  # the row, job or other record that it is about
    action: int = 0
    rank: int = 2
    created_at: int = 0
    delivered_at: int = 0  # 0 until it is shown, so that an index sorts new ones together
    text: str = ""
