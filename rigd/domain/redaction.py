"""Removing a record's free text, and each copy of it that the daemon made, from the tables."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

from msgspec import json

from rigctl.api.audit import AuditApi, Redact, Redacted
from rigctl.errors import NotFound
from rigd.domain import contents, copies, intake, links, replies, requirements, totals
from rigd.domain.copies import Secrets
from rigd.domain.histories import events_of
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import linked, load
from rigd.domain.opening import twin_key
from rigd.domain.rules import rule
from rigd.model import ids
from rigd.model.events import MARK, NOTE, REDACTED, Event
from rigd.model.evidence import Artifact, Authority, Receipt
from rigd.model.intake import Message, Observation
from rigd.model.item import Item
from rigd.model.pool import Spend
from rigd.model.record import NOUNS, Record
from rigd.model.replay import BYTES_GONE
from rigd.model.seat import Notice
from rigd.store.tx import Fields, Tx

ROW_FIELDS = ("item", "item_id")  # by which a record of any kind says which row it goes with
AMONG = "IN (SELECT value FROM each(:ids))"
LISTED = 20
# Fields of replies that are worded from free text, with what is left in each.
WORDED: dict[str, Any] = {"detail": MARK, "description": MARK, "params": {}, "changed": []}
Key = tuple[type[Record], str]


class Plan:
    """What a redaction would erase. Making one changes nothing."""

    def __init__(self, tx: Tx, given: str) -> None:
        require_person(tx.caller, "redact")
        self.target = kind, id = _named(tx, given)
        self.secrets = Secrets()
        self.parts: dict[Key, list[tuple[int, list[str]]]] = {}  # by event
        self.alike: set[str] = set()  # descendants that keep a line of the text
        chains = (_chain(tx, item) for item in _rows_of(tx, self.target))
        chain = list(dict.fromkeys(row for rows in chains for row in rows))
        descendants = _descendants(tx, chain)
        rows = [*chain, *descendants]
        own = [self.target]
        if kind is Item:
            authority = linked(tx, id).authority
            own += [*_attached(tx, [id]), *([(Authority, authority)] if authority else [])]
        self.artifacts = _artifacts(tx, own, rows)
        for artifact in self.artifacts:
            receipts = "item = :item AND artifact = :id"
            checks = tx.find(Receipt, receipts, item=artifact.item, id=artifact.id)
            own += [(Artifact, artifact.id), *((Receipt, receipt.id) for receipt in checks)]

        tests: dict[Key, Callable[[str], bool]] = dict.fromkeys(own, bool)
        for row in chain:
            tests.setdefault((Item, row), self._copied_or_edited)
        for row in descendants:
            tests.setdefault((Item, row), self.secrets.copied_in)
        for key in _attached(tx, rows):
            tests.setdefault(key, self._copied_or_edited)
        for key, goes in tests.items():
            self._choose(tx, key, goes)

    def _copied_or_edited(self, text: str) -> bool:
        return self.secrets.copied_in(text) or self.secrets.share_a_line_with(text)

    def _quotes_target(self, event: Event) -> bool:
        """The daemon's own notes quote these two, in text that may be too short to recognise."""
        kind, id = self.target
        return kind in (Observation, Authority) and id in event.detail + event.note

    def _choose(self, tx: Tx, key: Key, goes: Callable[[str], bool]) -> None:
        """What goes becomes a secret in turn, since a summary or a reply may be cut from it."""
        for event in events_of(tx, *key):
            kept = {name: v for name, v in event.parts().items() if copies.is_text(name, v)}
            names = [NOTE] if NOTE in kept and self._quotes_target(event) else []
            for name in names:
                self.secrets.add(kept.pop(name))
            while going := [name for name, text in kept.items() if goes(text)]:
                names += going
                for name in going:
                    self.secrets.add(kept.pop(name))
            if names:
                self.parts.setdefault(key, []).append((event.seq, names))
            if any(map(self.secrets.share_a_line_with, kept.values())):
                self.alike.add(key[1])

    @property
    def records(self) -> list[Key]:
        return list(dict.fromkeys([*self.parts, *((Artifact, a.id) for a in self.artifacts)]))


def _named(tx: Tx, given: str) -> Key:
    with suppress(NotFound):  # the short ids of these are never a row's
        return Observation, intake.load(tx, Observation, given).id
    with suppress(NotFound):
        return Message, intake.load(tx, Message, given).id
    if ids.means_item(given):
        return Item, load(tx, given).id
    for (noun,) in tx.rows("SELECT DISTINCT noun FROM event WHERE subject = :id", id=given.lower()):
        if NOUNS[noun].free_text or noun == Authority.table:  # whose revocation has a note
            return NOUNS[noun], given.lower()
    raise NotFound(
        "not_found",
        f"nothing that holds text has the id {given}",
        "name a row, an artifact, a stream or inbox entry, a job or a pool",
    )


def _rows_of(tx: Tx, key: Key) -> list[Item]:
    kind, id = key
    if kind is Item:
        return [linked(tx, id)]
    if kind is Authority:
        return tx.find(Item, "authority = :id ORDER BY no", id=id)
    record = tx.get(*key)
    return [linked(tx, row) for name in ROW_FIELDS if (row := getattr(record, name, None))]


def _chain(tx: Tx, row: Item) -> list[str]:
    """The rows that carried this row's work, from the first to the last."""
    item: Item | None = links.first_of_chain(tx, row)
    found = []
    while item:
        found.append(item.id)
        following = linked(tx, item.successor) if item.successor else None
        item = following if following and following.predecessor == item.id else None
    return found


def _descendants(tx: Tx, rows: list[str]) -> list[str]:
    found: list[str] = []
    while rows:
        children = tx.rows(f"SELECT id FROM item WHERE parent {AMONG} ORDER BY no", ids=rows)
        rows = [id for (id,) in children]
        found += rows
    return found


def _attached(tx: Tx, rows: list[str]) -> Iterator[Key]:
    for kind in NOUNS.values():
        for field in ROW_FIELDS:
            if kind.chained and kind.free_text and field in kind.__struct_fields__:
                sql = f"SELECT id FROM {kind.table} WHERE {field} {AMONG} ORDER BY id"
                yield from ((kind, id) for (id,) in tx.rows(sql, ids=rows))


def _artifacts(tx: Tx, own: list[Key], rows: list[str]) -> list[Artifact]:
    """The named artifacts, and those of the family that have the same bytes."""
    kept = tx.find(Artifact, f"item {AMONG} AND redacted = 0 ORDER BY no", ids=rows)
    named = {id for kind, id in own if kind is Artifact}
    digests = {artifact.digest for artifact in kept if artifact.id in named}
    return [artifact for artifact in kept if artifact.digest in digests]


@rule(AuditApi.redact)
def redact(tx: Tx, request: Redact) -> Redacted:
    plan = Plan(tx, request.id)
    records = [id for _, id in plan.records]
    reply = Redacted(plan.target[1], records, _elsewhere(tx, plan, records))
    if request.dry_run or not records:
        return reply
    files = {artifact.id for artifact in plan.artifacts}
    for key in plan.records:
        _erase(tx, plan, key, dict(BYTES_GONE) if key[1] in files else {})
    for artifact in plan.artifacts:
        tx.wake(requirements.topic(artifact.item))
        content = contents.with_digest(tx, artifact.digest)
        if content and not contents.is_used(tx, content):
            contents.discard(tx, content, content.chunks)
    if any(kind is Spend for kind, _ in plan.records):
        totals.recount_costs(tx)
    _blank_notices(tx, records, plan.secrets)
    _blank_replies(tx, records, plan.secrets)
    return reply


def _elsewhere(tx: Tx, plan: Plan, records: list[str]) -> list[str]:
    """Other rows that were given some of the same text, or the same file. It is their own."""
    kind, id = plan.target
    same = "SELECT id, item FROM artifact WHERE redacted = 0 AND digest " + AMONG
    found = tx.rows(same, ids=[artifact.digest for artifact in plan.artifacts])
    if kind is Item and (body := linked(tx, id).body) != MARK:
        twins = f"SELECT id, id FROM item WHERE body = :body LIMIT {len(records) + LISTED}"
        found += tx.rows(twins, body=body)
    return sorted(plan.alike.union(row for id, row in found if id not in records))[:LISTED]


def _erase(tx: Tx, plan: Plan, key: Key, fields: Fields) -> None:
    kind, id = key
    chosen = dict(plan.parts.get(key, ()))
    gone: dict[str, bool] = {}  # for each field, whether its present value is being erased
    for event in events_of(tx, kind, id):
        names = chosen.get(event.seq, [])
        gone |= {name: name in names for name in event.parts()}
        if names:
            _erase_parts(tx, event, names)
    record = tx.get(kind, id)
    for name in kind.free_text:
        if record and gone.get(name):
            fields[name] = copies.blank(kind, name, getattr(record, name))
    detail = {"erased": sum(map(len, chosen.values())), "of": plan.target[1]}
    tx.change(record or kind(id), REDACTED, fields, detail=detail)
    if isinstance(record, Item) and record.twin is not None:
        tx.touch(record, twin=twin_key(record.source, record.destination, record.summary))


def _erase_parts(tx: Tx, event: Event, names: list[str]) -> None:
    event.erase(names)
    sql = "UPDATE event SET salt = :salt, note = :note, text = :text WHERE seq = :seq"
    tx.execute(sql, salt=event.salt, note=event.note, text=event.text, seq=event.seq)


def _blank_notices(tx: Tx, records: list[str], secrets: Secrets) -> None:
    """A notice that quotes a row names it too, even if it is about another."""
    named, last = {id[-8:] for id in records if ids.is_item_id(id)}, 0
    while found := tx.find(Notice, "no > :last ORDER BY no LIMIT 1000", last=last):
        for notice in found:
            quotes = any(short in notice.text for short in named) or secrets.copied_in(notice.text)
            if quotes or notice.subject in records:
                row = notice.subject[-8:] if ids.is_item_id(notice.subject) else None
                look = f" Next: rigctl queue show {row} --full" if row else ""
                tx.touch(notice, text=f"{row or notice.subject} ({notice.kind}): {MARK}.{look}")
        last = found[-1].no


def _blank_replies(tx: Tx, records: list[str], secrets: Secrets) -> None:
    """The replies stay, so that a repeated request still has no second effect."""
    fields = {"note", "task_prompt"}.union(*(kind.free_text for kind in NOUNS.values()))
    erased = set(records)

    def blanked(value: Any) -> Any:
        if isinstance(value, list):
            return [blanked(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        for name, part in value.items():
            text = part if isinstance(part, str) else json.encode(part).decode()
            if name in WORDED:
                value[name] = part and WORDED[name]
            elif name not in fields:
                value[name] = blanked(part)
            elif value.get("id", records[0]) in erased and (
                secrets.copied_in(text) or secrets.copied_in(json.encode(part).decode())
            ):
                value[name] = MARK if isinstance(part, str) else [] if type(part) is list else None
        return value

    entries = '"changed":["'  # a pool's reply names these by their own ids
    for some in batched(records, 50, strict=False):
        replies.rewrite(tx, [*some, entries], blanked)
