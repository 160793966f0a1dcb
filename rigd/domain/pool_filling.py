"""Making a pool, and adding entries to it so that none is added twice."""

from collections import Counter
from collections.abc import Iterator
from itertools import batched
from typing import Any

from msgspec import json, structs

from rigctl.api.pool import Add, Added, Init, PoolApi
from rigctl.api.queue import Create
from rigctl.errors import Conflict, invalid
from rigd.domain import opening, pool_control, pools, present, seats
from rigd.domain.rules import rule
from rigd.model.digests import canonical, digest
from rigd.model.pool import Pool
from rigd.store.tx import Fields, Tx

TITLES = ("summary", "title", "task", "name")
KNOWN = "SELECT entry, data FROM item WHERE entry IN (SELECT value FROM each(:keys))"
ROW_OPTIONS = ("priority", "tier", "tags", "mission", "settings", "require")
CHUNK = 2000  # each chunk's query writes out the rows before it, which bounds an import's memory
CHANGES_LISTED = 100


@rule(PoolApi.init)
def init(tx: Tx, request: Init) -> Added:
    rig = request.rig or tx.caller.rig
    seat = seats.ensure(tx, tx.roster.new_name(request.name, rig), "pool")
    terms = pool_control.terms_in(request)
    pool = tx.get(Pool, seat.id)
    created = pool is None
    if pool is None:
        fields = {"owner": tx.caller.seat, "first_terms": digest(terms), **terms}
        options = _row_options(request)
        # Requirements are kept apart from free text, which a redaction would erase.
        fields["requires"] = present.as_json(options.pop("require", None))
        fields["row_options"] = present.as_json(options or None)
        pool = tx.add(Pool, seat.id, "created", fields)
    elif digest(terms) != pool.first_terms:  # those still pass after a `pool set`
        differing = [name for name, value in terms.items() if getattr(pool, name) != value]
        if differing:
            flags = ", ".join(pool_control.FLAGS[name] for name in differing)
            raise Conflict(
                "pool_exists",
                f"{pool.id} exists, with another {flags}",
                f"change its terms with rigctl pool set {pool.id}, or use another name",
            )
    return _fill(tx, pool, request, created=created)


@rule(PoolApi.add)
def add(tx: Tx, request: Add) -> Added:
    return _fill(tx, pools.named(tx, request.name, request.rig), request, created=False)


def _row_options(request: Add) -> Fields:
    return {name: value for name in ROW_OPTIONS if (value := getattr(request, name)) is not None}


def _fill(tx: Tx, pool: Pool, request: Add, *, created: bool) -> Added:
    entries = list(_keyed(pool.id, request.items or []))
    first = json.decode(pool.row_options or "{}")
    first["require"] = json.decode(pool.requires or "null")
    options = first | _row_options(request)
    template = Create(destination=pool.id, body="", rig=request.rig, **options)
    changed, skipped = [], 0
    for chunk in map(dict, batched(entries, CHUNK, strict=False)):
        known: dict[str, str | None] = dict(tx.rows(KNOWN, keys=list(chunk)))
        skipped += len(known)
        for key, entry in chunk.items():
            if key not in known:
                body, summary = _worded(entry)
                row = structs.replace(template, body=body, summary=summary, data=entry)
                opening.create_row(tx, row, {"entry": key})
            elif _id_of(entry) is not None and _differs(entry, known[key]):
                changed.append(str(entry["id"]))
    added = len(entries) - skipped
    return Added(pools.status(tx, pool), created, added, skipped, changed[:CHANGES_LISTED])


def _id_of(entry: Any) -> Any:
    id = entry.get("id") if isinstance(entry, dict) else None
    return int(id) if isinstance(id, float) and id.is_integer() else id  # as spreadsheets export it


def _differs(entry: Any, stored: str | None) -> bool:
    before = json.decode(stored or "null")
    return isinstance(before, dict) and before != entry  # a redacted row has nothing to compare


def _keyed(pool: str, entries: list[Any]) -> Iterator[tuple[str, Any]]:
    """An entry is known by its id. Without one, by its content and how many like it came before."""
    place_of: dict[str, int] = {}
    repeats: Counter[bytes] = Counter()
    for place, entry in enumerate(entries, 1):
        if fault := _fault(entry):
            raise invalid(f"entry {place} {fault}", "nothing was added")
        if (id := _id_of(entry)) is None:
            repeats[content := canonical(entry)] += 1
            yield digest(pool, entry, repeats[content]), entry
        elif (first := place_of.setdefault(str(id), place)) != place:
            raise invalid(
                f"entry {place} has the id {id!r}, as entry {first} does", "nothing was added"
            )
        else:
            yield digest(pool, str(id)), entry


def _fault(entry: Any) -> str | None:
    if isinstance(entry, str):
        if "\0" in entry:
            return "holds a NUL character, so it is not text"
        return None if entry.strip() else "is empty"
    if isinstance(entry, dict):
        id = entry.get("id")
        if id is not None and (type(id) not in (str, int, float) or not str(id).strip()):
            return "has an id that is neither a number nor a string with something in it"
        return None if entry else "is empty"
    if type(entry) in (int, float):
        return None
    what = "a list" if isinstance(entry, list) else json.encode(entry).decode()
    return f"is {what}, not an object, a string or a number"


def _worded(entry: Any) -> tuple[str, str | None]:
    """A row's body and summary. Its `data` is always the whole entry."""
    if not isinstance(entry, dict):
        return str(entry), None

    def text(name: str) -> str | None:
        value = entry.get(name)
        return value if isinstance(value, str) and value.strip() and "\0" not in value else None

    title = next(filter(None, map(text, TITLES)), None)
    return text("body") or json.encode(entry).decode(), title and opening.summary_from(title)
