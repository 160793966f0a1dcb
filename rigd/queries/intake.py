"""Reading the stream, classifications and mailboxes."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Struct, json

from rigctl.api import stream as api
from rigctl.api.base import Page
from rigctl.api.project import (
    Classification,
    Classified,
    LeaseReply,
    ListClassifications,
    ProjectApi,
    ShowClassification,
    ShowLease,
)
from rigctl.api.stream import ListStream, ObservationReply, ShowObservation, StreamApi, WatchStream
from rigctl.durations import milliseconds
from rigctl.errors import Invalid, NotFound, invalid
from rigd.domain import classifier, classifying, present, stream
from rigd.model.intake import Classifier, Message, Observation
from rigd.model.times import to_ms
from rigd.queries.context import Context, cursor_numbers, handler, page
from rigd.queries.items import CONTAINS
from rigd.store.store import Store

LISTED_BODY = 500
PAGE_BYTES = 1 << 20  # of whole observations; a page ends with the one that passes it


async def named[E: (Observation, Message)](cx: Context, kind: type[E], given: str) -> E:
    """The record that a caller means by a full or a short id."""
    no = kind.numbering.number(given, (await cx.store.head()).salt)
    for record in await cx.store.find(kind, "no = :no", no=no):
        if record.id.endswith(given.lower()):
            return record
    raise kind.numbering.unknown(given)


async def previews[E: (Observation, Message)](
    store: Store, kind: type[E], where: str, **params: Any
) -> list[E]:
    """Records whose bodies, which come last, are cut just past what a list shows."""
    columns = kind.columns().removesuffix("body") + f"substr(body, 1, {LISTED_BODY + 1})"
    rows = await store.rows(f"SELECT {columns} FROM {kind.table} WHERE {where}", **params)
    return [kind(*row) for row in rows]


class Selection(Struct, frozen=True):
    """Which observations a list or a watcher wants."""

    rig: str | None
    unclassified: bool
    archived: bool
    tags: tuple[str, ...]

    @classmethod
    def of(cls, cx: Context, request: ListStream | WatchStream) -> Selection:
        rig = None if request.all_rigs else cx.rig
        return cls(rig, request.unclassified, request.include_archived, tuple(request.tag or ()))

    def where(self, dialect: str) -> tuple[str, dict[str, Any]]:
        """A condition that also needs `:after`, and its other parameters."""
        parts, params = ["no > :after"], {"rig": self.rig}
        parts += ["rig = :rig"] * bool(self.rig)
        parts += ["classified_at IS NULL"] * self.unclassified
        parts += ["archived_at IS NULL"] * (not self.archived)
        for n, tag in enumerate(self.tags):
            # In a JSON array, a quote within a tag is escaped.
            params[f"tag{n}"] = f'",{json.encode(tag).decode()}'
            parts.append(f"{CONTAINS[dialect]}('\",' || substr(hint_tags, 2), :tag{n}) > 0")
        return " AND ".join(parts), params


async def whole(
    store: Store, where: str, params: dict[str, Any], most: int, order: str = "ASC"
) -> tuple[Sequence[Observation], bool]:
    """Whole observations, as many as fit a page, and whether more follow."""
    first = f"WHERE {where} ORDER BY no {order} LIMIT {most + 1}"
    sizes = await store.rows(f"SELECT no, size FROM observation {first}", **params)
    room, last = PAGE_BYTES, None
    for no, size in sizes[:most]:
        if room > 0:
            room, last = room - size, no
    if last is None:
        return [], False
    low, high = sorted((sizes[0][0], last))
    where += f" AND no BETWEEN {low} AND {high} ORDER BY no {order}"
    return await store.find(Observation, where, **params), last != sizes[-1][0]


def _moment_of(since: str, now: int) -> int:
    with suppress(ValueError):
        return to_ms(datetime.fromisoformat(since), "since")
    try:
        return now - milliseconds(since, "since")
    except Invalid:
        hint = "write it as 2030-01-31T09:00, or as 2h"
        raise invalid(f"since: {since!r} is neither a time nor a duration", hint) from None


async def start_of(cx: Context, since: str | None) -> int:
    """The cursor that comes just before the first observation since then."""
    if since is None:
        return 0
    at, end = _moment_of(since, cx.store.now()), (await cx.store.head()).seq
    # `no + 0` keeps the database from walking all of history in search of the least.
    first = "SELECT min(no + 0) - 1 FROM observation WHERE created_at >= :at"
    [(before,)] = await cx.store.rows(first, at=at)
    return end if before is None else int(before)


@handler(StreamApi.list)
async def list_stream(cx: Context, request: ListStream) -> Page[api.Observation]:
    where, params = Selection.of(cx, request).where(cx.store.engine.dialect)
    params["after"] = await start_of(cx, request.since)
    order = "DESC" if request.newest_first else "ASC"
    for no in cursor_numbers(request, 1) or ():
        params["before" if request.newest_first else "after"] = no
        where += " AND no < :before" * request.newest_first
    if request.full:
        entries, more = await whole(cx.store, where, params, request.limit, order)
        cursor = str(entries[-1].no) if more and entries else None
        return Page([stream.shown(entry) for entry in entries], more, cursor)
    where += f" ORDER BY no {order} LIMIT {request.limit + 1}"
    found = await previews(cx.store, Observation, where, **params)
    return page(found, request, lambda entry: stream.shown(entry, LISTED_BODY), lambda e: [e.no])


@handler(StreamApi.show)
async def show_observation(cx: Context, request: ShowObservation) -> ObservationReply:
    return ObservationReply(stream.shown(await named(cx, Observation, request.id)))


@handler(ProjectApi.lease_show)
async def show_lease(cx: Context, request: ShowLease) -> LeaseReply:
    id = classifier.lease_id(cx.rig or cx.roster.only_rig())
    for lease in await cx.store.find(Classifier, "id = :id", id=id):
        if classifier.is_live(lease, cx.store.now(), await cx.roster_now()):
            return classifier.reply(lease)
    return LeaseReply(None)


@handler(ProjectApi.list)
async def list_classifications(cx: Context, request: ListClassifications) -> Page[Classification]:
    def seat(name: str | None) -> str | None:
        return name and cx.roster.recognise(name, cx.rig, retired=True).id

    wanted = {
        "rig": None if request.all_rigs else cx.rig,
        "type": request.type and request.type.lower(),
        "destination": seat(request.destination),
        "classifier": seat(request.classifier),
        "dedupe_key": request.dedupe_key,
        "action": request.action,
    }
    [after] = cursor_numbers(request, 1) or [0]
    where = "".join(f"{name} = :{name} AND " for name, value in wanted.items() if value)
    where += f"classified_at IS NOT NULL AND no > :after ORDER BY no LIMIT {request.limit + 1}"
    found = await previews(cx.store, Observation, where, after=after, **wanted)
    return page(found, request, classifying.shown, lambda entry: [entry.no])


@handler(ProjectApi.show)
async def show_classification(cx: Context, request: ShowClassification) -> Classified:
    entry = await named(cx, Observation, request.id)
    if entry.classified_at is None:
        hint = f"rigctl project classify {entry.id[-8:]}"
        raise NotFound("not_found", f"{entry.id} has not been classified", hint)
    row = None
    if entry.item_id:
        item = await cx.item(entry.item_id)
        row = present.detailed(item, cx.config, await cx.roster_now(), full=False)
    return Classified(classifying.shown(entry), row)
