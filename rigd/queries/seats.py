"""Reading seats: who there is, and where the caller stands."""

from collections import Counter
from typing import Any

from msgspec import structs

from rigctl.api.base import Page
from rigctl.api.control import ControlApi, Position, Whoami
from rigctl.api.seat import ListSeats, SeatApi, SeatLoad
from rigd.domain import seats
from rigd.domain.notices import ALARMS
from rigd.model.item import HELD_BACK, PARKED, READY, WORKING
from rigd.model.seat import HUMAN, Seat
from rigd.model.times import maybe_moment
from rigd.queries.context import Context, handler, page

AMONG = "IN (SELECT value FROM each(:seats))"


async def loads(cx: Context, names: list[str]) -> dict[str, Counter[int]]:
    """Each seat's open rows by lane, counting those that it holds in a pool."""
    rows = await cx.store.rows(
        f"SELECT destination, lane, count(*) FROM item WHERE destination {AMONG} "
        "AND lane IS NOT NULL GROUP BY destination, lane "
        f"UNION ALL SELECT holder, lane, count(*) FROM item WHERE holder {AMONG} "
        "AND closed_at IS NULL AND holder <> destination GROUP BY holder, lane",
        seats=names,
    )
    counts: dict[str, Counter[int]] = {name: Counter() for name in names}
    for name, lane, count in rows:
        counts[name][lane] += count
    return counts


def by_state(lanes: Counter[int]) -> tuple[int, int, int]:
    return lanes[READY] + lanes[HELD_BACK], lanes[WORKING], lanes[PARKED]


@handler(SeatApi.list)
async def list_seats(cx: Context, request: ListSeats) -> Page[SeatLoad]:
    rig = None if request.all_rigs else cx.rig
    found = [
        seat
        for name, seat in sorted(cx.roster.items())
        if name > (request.cursor or "")
        and (rig in (None, seat.rig) or name == HUMAN)
        and (request.all or not seat.retired_to)
    ][: request.limit + 1]
    names = [seat.id for seat in found]
    counts = await loads(cx, names)
    rows = await cx.store.rows(f"SELECT id, seen_at FROM presence WHERE id {AMONG}", seats=names)
    seen = {name: maybe_moment(seen_at) for name, seen_at in rows}

    def with_load(seat: Seat) -> SeatLoad:
        about: list[Any] = [*structs.astuple(seats.shown(seat)), seen.get(seat.id)]
        return SeatLoad(*about + list(by_state(counts[seat.id])))

    return page(found, request, with_load, lambda seat: [seat.id])


@handler(ControlApi.whoami)
async def whoami(cx: Context, request: Whoami) -> Position:
    caller = cx.caller
    lanes = (await loads(cx, [caller.seat]))[caller.seat]
    [(notices, questions, alarms)] = await cx.store.rows(
        "SELECT (SELECT count(*) FROM notice WHERE seat = :seat), "
        "(SELECT count(*) FROM item WHERE wait_kind = 'person' AND blocked_on = :seat), "
        f"(SELECT count(*) FROM notice WHERE {ALARMS})",
        seat=caller.seat,
    )
    asked = questions + alarms + lanes[READY] + lanes[WORKING]
    waiting_on_you = asked if caller.kind == "human" else 0
    return Position(
        *(caller.seat, caller.kind, cx.rig, caller.worker, caller.auth, caller.controller),
        *by_state(lanes),
        notices,
        waiting_on_you,
    )
