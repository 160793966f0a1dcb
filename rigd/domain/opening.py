"""Opening rows: new work, and the successors of work that is passed on."""

from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

from msgspec import json

from rigctl.api import limits
from rigctl.api.item import PRIORITIES
from rigctl.api.queue import Create, Created, QueueApi
from rigctl.errors import invalid, too_large
from rigd.domain import children, links, notices, pools, present, requirements
from rigd.domain.lifecycle import linked, load, require_open, reschedule
from rigd.domain.notices import clip
from rigd.domain.rules import rule
from rigd.model import ids
from rigd.model.caller import Credentials
from rigd.model.item import READY, Item
from rigd.model.seat import HOST, HUMAN, Seat
from rigd.model.times import to_ms
from rigd.store.jobs import Need
from rigd.store.tx import Fields, Tx

SUMMARY_LENGTH = 200
UNBOUND: Fields = {"state": "awaiting-runtime", "runtime_required": 1}
TWIN = """SELECT * FROM (
    SELECT value, (SELECT id FROM item WHERE twin = value LIMIT 1) AS id FROM each(:keys)
) AS found WHERE id IS NOT NULL"""
# What a successor takes from the row before it, unless told otherwise.
INHERITED = (
    *("rank", "tier", "tags", "summary", "body", "data", "settings", "evidence_ref"),
    *("parent", "max_attempts", "expires_at", "not_before", "question", "decision"),
    "requires",
)


def summary_from(body: str) -> str:
    return _first_line(body.lstrip()[: SUMMARY_LENGTH * 4])


@lru_cache(maxsize=256)  # a create asks three times
def _first_line(text: str) -> str:
    return clip(text.splitlines()[0], SUMMARY_LENGTH)


def twin_key(source: str, destination: str, summary: str) -> int:
    return crc32(f"{source} {destination} {summary}".encode())


def tier_named(tx: Tx, name: str) -> str:
    if name.lower() not in tx.config.deadlines:
        raise invalid(f"there is no tier {name!r}", f"tiers: {', '.join(tx.config.deadlines)}")
    return name.lower()


def tags_as_stored(tags: Sequence[str]) -> str | None:
    unique = list(dict.fromkeys(tags))
    if len(unique) > limits.TAGS:
        raise too_large("tags", limits.TAGS, "entries")
    return json.encode(unique).decode() if unique else None


def described(
    tx: Tx,
    body: str | None,
    summary: str | None,
    priority: str | None,
    tier: str | None,
    tags: Sequence[str] | None,
    evidence_ref: str | None,
) -> Fields:
    """The stored fields for whichever of these a request gave."""
    fields: Fields = {}
    if body is not None:
        fields["body"] = body
        fields["summary"] = summary_from(body)
    if summary is not None:
        fields["summary"] = summary
    if priority is not None:
        fields["rank"] = PRIORITIES.index(priority)
    if tier is not None:
        fields["tier"] = tier_named(tx, tier)
    if tags is not None:
        fields["tags"] = tags_as_stored(tags)
    if evidence_ref is not None:
        fields["evidence_ref"] = evidence_ref
    return fields


def rig_for(destination: Seat, current: str | None) -> str:
    """A row is in its destination's rig. `human@host` is in every rig, so its rows stay put."""
    return (current or HOST) if destination.id == HUMAN else destination.rig


def open_row(
    tx: Tx,
    destination: Seat,
    rig: str | None,
    fields: Fields,
    *,
    after: Sequence[Item] = (),
    note: str | None = None,
    nudge: bool = True,
) -> Item:
    """Open a row from the caller. `fields` needs a body and a summary; `after` are its gates."""
    tx.head.item_no = no = tx.head.item_no + 1
    fields = {
        "no": no,
        "rig": rig_for(destination, rig),
        "source": tx.caller.seat,
        "destination": destination.id,
        "created_at": tx.now,
        "updated_at": tx.now,
        **fields,
    }
    if destination.kind == "pool":
        fields = pools.row_defaults(tx, destination) | fields
    if after:
        fields["gates"] = len(after)
    item = tx.add(Item, ids.stamped("qitem", no, tx.head.salt, tx.now), "created", fields, note)
    tx.hints[item.short] = item.id
    twin = twin_key(item.source, item.destination, item.summary)
    tx.touch(item, twin=twin, watched=0)
    tx.remember(TWIN, twin, (twin, item.id))
    for target in after:
        links.link(tx, "after", item, target)
    reschedule(tx, item, seen_at=tx.now)
    if nudge or destination.kind != "agent":
        offer(tx, item, "assigned", f"from {item.source}", note)
    if item.state == "awaiting-runtime":
        text = f"{item.short} from {item.source} needs a runtime: {clip(item.summary)}."
        next_step = f"Next: rigctl queue bind-runtime {item.short} --runtime NAME"
        notices.ask(tx, HUMAN, "awaiting-runtime", item, f"{text} {next_step}")
    return item


def offer(tx: Tx, item: Item, kind: str, why: str, note: str | None = None) -> None:
    """Tell a row's destination that it is there to take, if it is."""
    if item.lane != READY:
        return
    seat_kind = tx.roster[item.destination].kind
    if seat_kind == "pool":
        pools.row_ready(tx, item)
        return
    verb = f"resolve {item.short} --decision …" if seat_kind == "human" else f"claim {item.short}"
    said = f" ({clip(note, 300)})" if note else ""
    text = f"{item.short} {why}: {clip(item.summary)}{said}. Next: rigctl queue {verb}"
    notices.ask(tx, item.destination, kind, item, text)


def _continuation_after(item: Item, note: str | None) -> str | None:
    """A handoff's note goes with the row, as a claim withdraws the notice that quotes it."""
    if item.state == "in-progress":  # its holder has had the last one, which is not for the next
        return note
    return continuation_with(item, note)


def continuation_with(item: Item, note: str | None) -> str | None:
    """The row's continuation and then the note. Past a note's limit, the oldest text gives way."""
    text = item.continuation
    if not (text and note) or f"\n\n{text}".endswith(f"\n\n{note}"):
        return text or note
    room, kept = limits.NOTE - len(note.encode()), [note]
    for paragraph in reversed(text.split("\n\n")):
        room -= len(paragraph.encode()) + 2
        if room < 0:
            break
        kept.append(paragraph)
    return "\n\n".join(reversed(kept))


def _gates_after(tx: Tx, item: Item) -> list[Item]:
    if item.closed_at is None:  # even one that has failed, as it may yet be requeued
        return [linked(tx, each.target) for each in links.dependencies(tx, item)]
    return links.unmet(tx, item.depends_on.split()) if item.gates and item.depends_on else []


def open_successor(
    tx: Tx, item: Item, destination: Seat, overrides: Fields, note: str | None
) -> Item:
    """Open the row that continues `item`, with the dependencies that it had yet to see met."""
    fields = {name: getattr(item, name) for name in INHERITED}
    fields |= {"predecessor": item.id, "origin": item.first_source}
    fields["continuation"] = _continuation_after(item, note)
    requirements.require_not_judge(requirements.of(item), destination)
    if item.runtime_required and item.closed_at is not None:
        fields |= UNBOUND  # a requeue needs a controller's leave anew
    elif item.runtime_required:
        fields |= {"runtime_required": 1, "runtime": item.runtime, "authority": item.authority}
    if after := _gates_after(tx, item):
        fields["depends_on"] = item.depends_on
        fields["failed_gates"] = sum(each.closed_at is not None for each in after)
    return open_row(tx, destination, item.rig, fields | overrides, after=after, note=note)


def create_row(tx: Tx, request: Create, inherited: Fields | None = None) -> Item:
    """Open the row that a request describes. `inherited` fills in what it leaves out."""
    parent = load(tx, request.parent) if request.parent else None
    rig = request.rig or (parent.rig if parent else tx.caller.rig)
    destination = tx.roster.resolve(request.destination, rig)
    tags = request.tags
    if request.mission or request.slice:
        named = ("mission", request.mission), ("slice", request.slice)
        tags = [*(tags or ()), *(f"{kind}:{name}" for kind, name in named if name)]
    fields = described(
        tx, request.body, request.summary, request.priority, request.tier, tags,
        request.evidence_ref,
    )  # fmt: skip
    if request.data is not None:
        fields["data"] = present.as_json(request.data)
    if request.settings is not None:
        fields["settings"] = present.as_json(request.settings)
    if request.max_attempts:
        fields["max_attempts"] = request.max_attempts
    if request.require:
        judges_rig = rig if destination.id == HUMAN else destination.rig
        fields["requires"] = requirements.as_stored(tx, request.require, destination, judges_rig)
    if request.runtime_required:
        fields |= UNBOUND
    if request.not_before:
        fields["not_before"] = to_ms(request.not_before, "not_before")
    if request.expires_at:
        fields["expires_at"] = to_ms(request.expires_at, "expires_at")
        if fields["expires_at"] <= max(tx.now, fields.get("not_before", 0)):
            raise invalid("expires_at must be in the future, and later than not_before")
    after = []
    if request.after:
        after = links.unmet(tx, request.after)
        fields["depends_on"] = " ".join(dict.fromkeys(load(tx, id).id for id in request.after))
    if parent:
        require_open(parent)
        if parent.wait_kind == "children":
            links.refuse_cycle(tx, parent, after)
        fields["parent"] = parent.id
        links.watch(tx, parent)
    if inherited:
        fields = inherited | fields
    return open_row(tx, destination, rig, fields, after=after, nudge=not request.no_nudge)


def _likely_twin(request: Create, credentials: Credentials) -> list[Need]:
    """Right when the caller names itself in full. A wrong guess only costs a query."""
    source, destination = credentials.seat or HUMAN, request.destination
    if "@" not in destination:
        destination += "@" + (request.rig or source.partition("@")[2])
    return [(TWIN, twin_key(source, destination, request.summary or summary_from(request.body)))]


def _open_twin(tx: Tx, request: Create) -> str | None:
    destination = tx.roster.get(request.destination)
    if destination is None:
        rig = load(tx, request.parent).rig if request.parent else tx.caller.rig
        destination = tx.roster.resolve(request.destination, request.rig or rig)
    same = tx.caller.seat, destination.id, request.summary or summary_from(request.body)
    found = tx.look(TWIN, twin_key(*same))
    if not found:
        return None
    twin = linked(tx, found[1])
    is_twin = twin.closed_at is None and (twin.source, twin.destination, twin.summary) == same
    return twin.id if is_twin else None


@rule(QueueApi.create, needs=_likely_twin)
def create(tx: Tx, request: Create) -> Created:
    if tx.caller.parent:  # a fan-out token, which is not told of twins either
        return Created(present.shown(tx, create_row(tx, children.confined(tx, request))))
    twin = _open_twin(tx, request)
    return Created(present.shown(tx, create_row(tx, request)), twin)
