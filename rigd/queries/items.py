"""Reading rows and their history."""

import re
from contextlib import suppress
from typing import Any

from msgspec import json

from rigctl.api.base import Listing, Page
from rigctl.api.control import ControlApi, Overdue
from rigctl.api.execution import Shown
from rigctl.api.item import CLOSED_STATES, ItemSummary, Transition
from rigctl.api.queue import ListRows, QueueApi, Show, Transitions
from rigctl.errors import Unavailable
from rigd.domain import children, claims, ownership, present
from rigd.domain.lifecycle import linked
from rigd.model.item import READY, WORKING, Item
from rigd.model.times import moment
from rigd.queries import execution
from rigd.queries.context import Context, cursor_numbers, handler, page
from rigd.store.engine import Row
from rigd.store.tx import Tx

# The fields up to the first that lists do not show. The rest keep their defaults.
LISTED = ", ".join(Item.__struct_fields__[: Item.__struct_fields__.index("options")])
NOTE_PREVIEW = 500
CONTAINS = {"sqlite": "instr", "postgres": "strpos"}
# SQLite's LIKE ignores the case of ASCII letters, and is far quicker than lower() on long text.
LIKE = {"sqlite": "LIKE", "postgres": "ILIKE"}


async def rows_page(
    cx: Context, request: Listing, where: list[str], params: dict[str, Any], *, history: bool
) -> Page[ItemSummary]:
    """Open rows come most pressing first, and history newest first. `params` may name a `rig`."""
    # With `=`, PostgreSQL may walk the primary key through other rigs' rows. SQLite needs the `=`,
    # or it reaches a cursor by passing every newer row.
    ranged = history and "rig" in params and cx.store.engine.dialect == "postgres"
    if "rig" in params and not ranged:
        where.append("rig = :rig")
    if ranged:
        where.append("rig >= :rig" if request.cursor else "rig BETWEEN :rig AND :rig")
        order, beyond, names = "rig DESC, no DESC", "(rig, no) < (:rig, :no)", ["no"]
    elif history:
        order, beyond, names = "no DESC", "no < :no", ["no"]
    else:
        where.append("closed_at IS NULL")
        order, beyond, names = "rank, no", "(rank, no) > (:rank, :no)", ["rank", "no"]
    if cursor := cursor_numbers(request, len(names)):
        where.append(beyond)
        params |= zip(names, cursor, strict=True)
    rows = await cx.store.rows(
        f"SELECT {LISTED} FROM item WHERE {' AND '.join(where) or 'TRUE'} "
        f"ORDER BY {order} LIMIT :limit",
        limit=request.limit + 1,
        **params,
    )
    roster = await cx.roster_now()
    return page(
        [Item(*row) for row in rows],
        request,
        lambda item: present.listed(item, cx.config, roster),
        lambda item: [getattr(item, name) for name in names],
    )


def _search(text: str, dialect: str) -> tuple[str, str]:
    """An operator with `:search`, and its value, that find text whatever its case."""
    if text.isascii():
        escaped = text.replace("!", "!!").replace("%", "!%").replace("_", "!_")
        return f"{LIKE[dialect]} :search ESCAPE '!'", f"%{escaped}%"

    def either_case(char: str) -> str:
        forms = {form for form in (char, char.lower(), char.upper()) if len(form) == 1}
        if len(forms) > 1 or char in "*?[":
            return f"[{''.join(sorted(forms))}]"
        return char if dialect == "sqlite" else re.escape(char)

    pattern = "".join(map(either_case, text))
    return ("GLOB :search", f"*{pattern}*") if dialect == "sqlite" else ("~ :search", pattern)


@handler(QueueApi.list)
async def list_rows(cx: Context, request: ListRows) -> Page[ItemSummary]:
    dialect = cx.store.engine.dialect
    where: list[str] = []
    params: dict[str, Any] = {}

    def only(condition: str, **values: Any) -> None:
        where.append(condition)
        params.update(values)

    history = request.all or any(state in CLOSED_STATES for state in request.state or ())
    if request.destination:
        seat = cx.roster.recognise(request.destination, cx.rig, retired=True)
        only("destination = :destination", destination=seat.id)
        if not history:
            only("lane IS NOT NULL")  # true of every open row; it admits the seat's index
    if request.source:
        seat = cx.roster.recognise(request.source, cx.rig, retired=True)
        only("source = :source", source=seat.id)
    if request.owned:
        only("(destination = :me OR holder = :me)", me=cx.caller.seat)
    # A destination already says which rig is meant.
    if cx.rig and not request.all_rigs and (request.rig or not request.destination):
        params["rig"] = cx.rig
    if request.state:
        only("state IN (SELECT value FROM each(:states))", states=request.state)
    for n, tag in enumerate(request.tag or ()):
        # Tags are a JSON array, in which a quote within a tag is escaped.
        entry = json.encode(tag).decode()
        starts = f"{CONTAINS[dialect]}(tags, :first{n}) = 1"
        follows = f"{CONTAINS[dialect]}(tags, :later{n}) > 0"
        only(f"({starts} OR {follows})", **{f"first{n}": f"[{entry}", f"later{n}": f'",{entry}'})
    if request.search:
        has, pattern = _search(request.search, dialect)
        only(f"(summary {has} OR question {has} OR body {has})", search=pattern)
    return await rows_page(cx, request, where, params, history=history)


async def _troubled(cx: Context, request: Overdue, condition: str) -> Page[ItemSummary]:
    params = {"rig": cx.rig} if cx.rig and not request.all_rigs else {}
    return await rows_page(cx, request, [condition], params, history=False)


@handler(ControlApi.overdue)
async def overdue(cx: Context, request: Overdue) -> Page[ItemSummary]:
    late = f"holder IS NOT NULL AND lane = {WORKING} AND deadline <= {cx.store.now()}"
    return await _troubled(cx, request, late)


@handler(ControlApi.undelivered)
async def undelivered(cx: Context, request: Overdue) -> Page[ItemSummary]:
    named = "destination IN (SELECT id FROM seat WHERE kind <> 'pool')"
    return await _troubled(cx, request, f"lane = {READY} AND delivered_at IS NULL AND {named}")


async def named_row(cx: Context, given: str) -> Item:
    """The row that a read names. A holder that reads its row thereby shows life."""
    item = await cx.item(given)
    children.require_reach(cx.caller, item)
    roster = await cx.roster_now()
    may_write = cx.caller.scope not in ("read", "fanout")
    kind = roster[item.destination].kind
    if may_write and item.lane == WORKING and ownership.holds(cx.caller, item, kind):

        def show_life(tx: Tx) -> None:
            if ownership.is_holder(tx, held := linked(tx, item.id)):
                claims.show_life(tx, held)

        with suppress(Unavailable):  # a full disk must not keep a holder from reading its row
            await cx.write(show_life)
        return await cx.item(given)
    return item


@handler(QueueApi.show)
async def show(cx: Context, request: Show) -> Shown:
    item = await named_row(cx, request.id)
    chain = await execution.of(cx, item) if request.full else None
    return Shown(present.detailed(item, cx.config, cx.roster, full=request.full), chain)


@handler(QueueApi.transitions)
async def transitions(cx: Context, request: Transitions) -> Page[Transition]:
    item = await named_row(cx, request.id)
    [after] = cursor_numbers(request, 1) or [0]
    note = "note" if request.full else f"substr(note, 1, {NOTE_PREVIEW + 1})"
    rows = await cx.store.rows(
        f"SELECT seq, at, kind, from_state, state, actor, worker, auth, {note}, detail "
        "FROM event WHERE subject = :id AND seq > :after ORDER BY seq LIMIT :limit",
        id=item.id,
        after=after,
        limit=request.limit + 1,
    )

    def transition(row: Row) -> Transition:
        seq, at, kind, from_state, state, actor, worker, auth, note, detail = row
        detail = json.decode(detail or "{}")
        if len(note) > NOTE_PREVIEW and not request.full:
            note, detail["truncated"] = note[:NOTE_PREVIEW] + "…", True
        return Transition(
            *(seq, moment(at), kind, from_state or None, state or None),
            *(actor, worker or None, auth, note or None, detail),
        )

    return page(rows, request, transition, lambda row: row[:1])
