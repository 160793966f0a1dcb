"""The working set of one batch of writes: all that a rule may see and do.

A rule reads records and changes them through events. Nothing is written until the batch ends or
a rule runs a query, and a rule that raises leaves nothing behind.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec import json, structs

from rigd.config import Config
from rigd.model import events
from rigd.model.caller import DAEMON, Caller
from rigd.model.head import Head
from rigd.model.record import Record
from rigd.model.roster import Roster
from rigd.model.seat import Seat
from rigd.store.engine import Commit, Row, Session
from rigd.store.pending import Append, Change, Pending, Verb

Fields = dict[str, Any]

# A lookup is a query over `each(:keys)` that gives at most one row per key, with the key first.
# The writer runs it once for all the keys that a batch's jobs announce.
Lookup = str

CACHED_RECORDS = 4000
UNWRITTEN_ROWS = 2000  # a larger job is written as it goes, which keeps its memory small
_encode = json.Encoder().encode


class Cache:
    """What the writer remembers between batches. It holds while nobody else commits."""

    def __init__(self) -> None:
        self.head: Head | None = None  # as the last batch left it
        self.records: dict[tuple[str, str], Record] = {}
        self.roster = Roster((), -1)
        self.recent: dict[Any, int] = {}
        self.lines: dict[str, Any] = {}
        self.hints: dict[str, str] = {}

    def drop_records(self) -> None:
        self.records.clear()
        self.lines.clear()


class Tx:
    def __init__(
        self, session: Session, head: Head, now: int, config: Config, cache: Cache, size: int
    ) -> None:
        self.now = now
        self.config = config
        self.first_head = head
        self.head = structs.replace(head)
        self.alone = True  # no other daemon was running when this one started
        self.cut_off_at: int | None = None  # since when this daemon has been unable to write
        self.size = size  # how many jobs share the batch
        self.caller: Caller = DAEMON
        self.forced = False  # the current job overrides ownership
        # Rules' shortcuts. An undo empties it, and so does a change of seats.
        self.scratch: dict[Any, Any] = {}
        self.lines = cache.lines  # rules keep these true, for as long as records are
        self.hints = cache.hints  # ids of records worth looking for in memory; any may be stale
        self.recent = cache.recent  # when soft writes were last made, so that they can be merged
        self.topics: set[str] = set()
        self.found: dict[Lookup, dict[Any, Row | None]] = defaultdict(dict)
        self.surprised = False  # a lookup found something, so a guess would have been wrong
        self.guessing = False
        self.assumed: list[tuple[Lookup, Any]] = []  # looks that a guess took to find nothing
        self.replies: dict[tuple[str, str], dict[int, Any]] = {}  # by key and seat, then by place
        self._session = session
        self._cache = cache
        self._records = cache.records
        self._used: list[Record] = []
        self._pending = Pending()
        self._dirty = False
        # What the current job has done.
        self._changes: list[Change] = []
        self._appended: list[Append] = []
        self._latest: Record | None = None  # the last that it changed, which `touch` adds to
        self._latest_fields: Fields = {}
        self._savepoint = False
        self.subject = ""  # of its first event
        self.roster = self._read_roster()  # seats are read from here, never by `get` or `find`

    # Reading

    def _read_roster(self) -> Roster:
        if self._cache.roster.seq != self.head.roster_seq:
            rows = self.rows(f"SELECT {Seat.columns()} FROM seat")
            self._cache.roster = Roster((Seat(*row) for row in rows), self.head.roster_seq)
        return self._cache.roster

    def in_memory[R: Record](self, kind: type[R], id: str) -> R | None:
        return self._records.get((kind.table, id))  # type: ignore[return-value]

    def get[R: Record](self, kind: type[R], id: str) -> R | None:
        record: Any = self._records.get((kind.table, id))
        if record is not None:
            return record  # type: ignore[no-any-return]
        # Every changed record of a chained table is in memory, so there is no need to flush.
        if not kind.chained:
            self._flush()
        sql = f"SELECT {kind.columns()} FROM {kind.table} WHERE id = :id"
        return next(iter(self.adopt(kind, self._session.rows(sql, {"id": id}))), None)

    def find[R: Record](self, kind: type[R], where: str, /, **params: Any) -> list[R]:
        """Records come by id unless `where` orders them, so all engines write the same history."""
        rows = self.rows(f"SELECT {kind.columns()} FROM {kind.table} WHERE {where}", **params)
        return self.adopt(kind, rows if "ORDER BY" in where else sorted(rows))

    def rows(self, sql: str, /, **params: Any) -> list[Row]:
        """Run a query that sees every change made so far, this job's included."""
        self._flush()
        return self._session.rows(sql, params)

    def look(self, lookup: Lookup, key: str | int) -> Row | None:
        """A lookup's row as of the batch's start, or as `remember` has since set it."""
        found = self.found[lookup]
        if self.guessing and found.setdefault(key) is None:
            self.assumed.append((lookup, key))
        elif key not in found:
            found[key] = next(iter(self._session.rows(lookup, {"keys": [key]})), None)
            self.surprised |= found[key] is not None
        return found[key]

    def remember(self, lookup: Lookup, key: str | int, row: Row | None) -> None:
        self.found[lookup][key] = row

    def insist(self, lookup: Lookup, key: str | int) -> None:
        """`key` is written, and a constraint would refuse that if one look for it was wrong."""
        self.found[lookup][key] = (key,)
        if self.guessing:
            self.assumed.remove((lookup, key))

    def adopt[R: Record](self, kind: type[R], rows: list[Row]) -> list[R]:
        """Records for these rows. There is one object per record, so none is ever stale."""
        if not kind.chained:
            return [kind(*row) for row in rows]
        known = self._records.setdefault
        records: list[Any] = [known((kind.table, row[0]), kind(*row)) for row in rows]
        self._used += records
        return records

    # Changing records, through events

    def add[R: Record](
        self,
        kind: type[R],
        id: str,
        event: str,
        fields: Fields,
        note: str | None = None,
        detail: Fields | None = None,
    ) -> R:
        """Make a record. Fields that are None are left at their defaults."""
        if len(self._appended) >= UNWRITTEN_ROWS:
            self._flush()
        fields = {name: value for name, value in fields.items() if value is not None}
        record: Any = events.apply(None, kind.table, id, fields)
        self._records[kind.table, id] = record
        self._log(record, event, "", fields, note, detail)
        fields["id"] = id
        self._note("insert", record, fields)
        return record  # type: ignore[no-any-return]

    def change(
        self,
        record: Record,
        event: str,
        fields: Fields,
        note: str | None = None,
        detail: Fields | None = None,
    ) -> None:
        """Record an event that sets `fields`. `detail` is for history; it holds no free text."""
        before = getattr(record, "state", "")
        fields = {name: value for name, value in fields.items() if getattr(record, name) != value}
        events.apply(record, record.table, record.id, fields)
        self._log(record, event, before, fields, note, detail)
        if fields:
            self._note("update", record, fields)

    def _note(self, verb: Verb, record: Record, fields: Fields) -> None:
        self._changes.append((verb, record.table, record.id, fields))
        self._latest, self._latest_fields = record, fields

    def remove(self, record: Record, event: str) -> None:
        self._log(record, event, "", None, None, None)
        self.drop(type(record), record.id)
        self._flush()  # or `get` would find the row again

    def _log(
        self,
        record: Record,
        kind: str,
        before: str,
        fields: Fields | None,
        note: str | None,
        detail: Fields | None,
    ) -> None:
        head, caller = self.head, self.caller
        text: Fields = {}
        if fields and not record.free_text.isdisjoint(fields):
            fields = fields.copy()
            text = {name: fields.pop(name) for name in record.free_text.intersection(fields)}
        if self.forced:
            detail = (detail or {}) | {"forced": True}
        salt = text_digest = ""
        if text or note:
            salt = os.urandom(16).hex()
            parts = {**text, events.NOTE: note} if note else text
            text_digest = events.digest_of_parts(parts, events.salts(salt, parts))
        head.seq += 1
        # The fields of an `Event`, in order. Making one would double the cost of this.
        chained = (
            head.seq,
            events.VERSION,
            self.now,
            record.table,
            record.id,
            kind,
            before,
            getattr(record, "state", ""),
            caller.seat,
            caller.worker or "",
            caller.auth,
            _encode(detail).decode() if detail else "",
            _encode(fields).decode(),
            getattr(record, "rig", None) or "",
            text_digest,
        )
        head.digest = events.digest_after(head.digest, chained)
        rest = head.digest, salt, note or "", _encode(text).decode() if text else ""
        self._appended.append(("event", events.COLUMNS, chained + rest))
        self._used.append(record)
        self.subject = self.subject or record.id
        if type(record) is Seat:
            self.roster[record.id] = record
            self.roster.seq = head.roster_seq = head.seq
            self.scratch.clear()

    # Changing soft state, with no event

    def touch(self, record: Record, /, **fields: Any) -> None:
        """Set soft fields. A record whose `due_at` comes is handed to its `on_due` rule."""
        for name, value in fields.items():
            setattr(record, name, value)
        if record is self._latest:
            self._latest_fields |= fields
        else:
            self._note("update", record, fields)
        due_at = fields.get("due_at")
        if due_at is not None and (self.head.due_at is None or due_at < self.head.due_at):
            self.head.due_at = due_at

    def put(self, kind: type[Record], id: str, fields: Fields) -> None:
        """Set fields of a soft table's row, making the row if need be, without reading it."""
        fields["id"] = id
        self._changes.append(("upsert", kind.table, id, fields))

    def drop(self, kind: type[Record], id: str) -> None:
        self._records.pop((kind.table, id), None)
        self._changes.append(("delete", kind.table, id, {}))

    def append(self, table: str, columns: tuple[str, ...], row: Row) -> None:
        self._appended.append((table, columns, row))

    def execute(self, sql: str, /, **params: Any) -> list[Row]:
        """Run a statement that changes soft tables. For chained ones, `forget` must follow."""
        self._flush(savepoint=True)
        return self._session.rows(sql, params)

    def forget(self) -> None:
        """Drop every record from memory, so that each is read again."""
        self._flush()
        self._cache.drop_records()
        self.recent.clear()
        self._cache.roster = Roster((), -1)
        self.roster = self._read_roster()
        self.found.clear()
        self.replies.clear()
        self.scratch.clear()

    def wake(self, topic: str) -> None:
        """Once this commits, wake whoever listens for `topic`, on any daemon."""
        self.topics.add(topic)

    # For the writer

    @property
    def changed(self) -> bool:
        """Whether the current job has changed anything."""
        return bool(self._changes or self._appended or self._savepoint)

    @property
    def untouched(self) -> bool:
        """Whether no job has changed anything."""
        return not (self._dirty or self.changed)

    def run[T](self, job: Callable[[Tx], T]) -> T:
        """Run one job, as the daemon until it says who is calling. Undo it if it raises."""
        head = structs.replace(self.head)
        self.caller, self.forced, self.subject = DAEMON, False, ""
        try:
            result = job(self)
        except Exception:
            self._undo(head)
            raise
        self._keep()
        if self._savepoint:
            self._savepoint = False
            self._session.rows("RELEASE SAVEPOINT job", {})
        return result

    def _keep(self) -> None:
        if self._changes or self._appended or self._savepoint:
            self._dirty = True
            self._pending.changes += self._changes
            self._pending.appends += self._appended
            self._changes, self._appended, self._latest = [], [], None

    def _undo(self, head: Head) -> None:
        self.head = head
        self.scratch.clear()  # a job may have used some up, though it changed nothing
        if self.changed:
            saved, self._savepoint = self._savepoint, False
            self._changes, self._appended, self._latest = [], [], None
            if saved:
                self._session.rows("ROLLBACK TO SAVEPOINT job", {})
                self._session.rows("RELEASE SAVEPOINT job", {})
            self.forget()  # records were changed in place

    def _flush(self, *, savepoint: bool = False) -> None:
        if not self._savepoint:
            self._write()  # earlier jobs' changes stay outside this job's savepoint
            if savepoint or self.changed:
                self._session.rows("SAVEPOINT job", {})
                self._savepoint = True
        self._keep()
        self._write()

    def _write(self) -> None:
        if self._pending.changes or self._pending.appends:
            self._session.write(self._pending.take())

    def keep_alive(self) -> None:
        """Commit even if nothing changed, to store the head's times."""
        self._dirty = True

    def finish(self) -> Commit | None:
        records = self._records
        for record in self._used:
            if not record.worth_caching():
                records.pop((record.table, record.id), None)
        if len(records) > CACHED_RECORDS:
            records.clear()
        if len(self.hints) > 4 * CACHED_RECORDS:
            self.hints.clear()
        if not self._dirty:
            return None
        self.head.commits += 1
        self.head.alive_at = self.now
        return Commit(self.first_head, self.head, self._pending.take(), self.topics)
