"""Work: open rows by seat and state, or one list of rows in the states asked for."""

from collections import defaultdict

from aiohttp import web
from msgspec import structs

from rigctl.api.item import CLOSED_STATES, OPEN_STATES, ItemSummary
from rigctl.api.queue import ListRows, QueueApi
from rigctl.api.seat import ListSeats, SeatApi, SeatLoad
from rigctl.errors import Invalid, NotFound
from rigd.board.site.frame import page
from rigd.board.site.visit import Routes, Visit

routes = Routes()

COLUMNS = {
    "pending": ["pending", "awaiting-runtime"],
    "in-progress": ["in-progress"],
    "blocked": ["blocked"],
}
GROUPS = COLUMNS | {"open": list(OPEN_STATES), "closed": list(CLOSED_STATES)}
COLUMN_OF = {state: column for column, states in COLUMNS.items() for state in states}
AT_ONCE = 500
CELL = 3
LANES = 60
LISTED = 50

Lanes = dict[str, dict[str, list[ItemSummary]]]


def load_of(seat: SeatLoad) -> dict[str, int]:
    return dict(zip(COLUMNS, (seat.pending, seat.in_progress, seat.blocked), strict=True))


async def lanes_of(visit: Visit, wanted: ListRows, seats: list[SeatLoad]) -> Lanes:
    lanes: Lanes = defaultdict(lambda: {column: [] for column in COLUMNS})
    found = await visit.call(QueueApi.list, structs.replace(wanted, limit=AT_ONCE))
    rows = found.items
    if found.truncated:  # one long backlog must not crowd the other seats out
        rows = []
        for seat in [seat for seat in seats if any(load_of(seat).values())][: LANES + 1]:
            for column in (column for column, count in load_of(seat).items() if count):
                cell = structs.replace(
                    wanted, destination=seat.name, state=COLUMNS[column], limit=CELL + 1
                )
                rows += (await visit.call(QueueApi.list, cell)).items
    for row in rows:
        lanes[row.destination][COLUMN_OF[row.state]].append(row)
    return dict(sorted(lanes.items()))


@routes.visited("/work")
async def work(visit: Visit) -> web.Response:
    try:
        return await (as_list if visit.asked("state") else by_seat)(visit)
    except (Invalid, NotFound) as error:  # a bad filter is shown beside the filters
        return await page(visit, "work.html", error=error)


def filters(visit: Visit) -> ListRows:
    rig, tags = visit.asked("rig"), (visit.asked("tag") or "").split(",")
    return ListRows(
        rig=rig,
        all_rigs=rig is None,
        destination=visit.asked("seat"),
        tag=[tag.strip() for tag in tags if tag.strip()] or None,
        search=visit.asked("search"),
    )


async def by_seat(visit: Visit) -> web.Response:
    wanted = filters(visit)
    listing = ListSeats(rig=wanted.rig, all_rigs=wanted.all_rigs, limit=10_000)
    seats = (await visit.call(SeatApi.list, listing)).items
    if wanted.destination:
        chosen = visit.cx.roster.recognise(wanted.destination, wanted.rig, retired=True)
        seats = [seat for seat in seats if seat.name == chosen.id]
    lanes = await lanes_of(visit, wanted, seats)
    shown = dict(list(lanes.items())[:LANES])
    ids = [row.id for lane in shown.values() for cell in lane.values() for row in cell[:CELL]]
    return await page(
        visit,
        "lanes.html",
        lanes=shown,
        more_lanes=len(lanes) > LANES,
        cell_size=CELL,
        team={seat.name: seat for seat in seats},
        # A seat's totals say nothing of how many of its rows a filter admits.
        loads={} if wanted.search or wanted.tag else {seat.name: load_of(seat) for seat in seats},
        pickup=await visit.view_of_rows("pickup", ids),
    )


async def as_list(visit: Visit) -> web.Response:
    state = str(visit.asked("state"))
    wanted = structs.replace(
        filters(visit), state=GROUPS.get(state, [state]), limit=LISTED, cursor=visit.asked("cursor")
    )
    found = await visit.call(QueueApi.list, wanted)
    pickup = await visit.view_of_rows("pickup", [row.id for row in found.items])
    return await page(visit, "rows.html", found=found, pickup=pickup)
