"""Examining one snapshot of the store: its chain of events, then each record against its history.

It reads in small pages and awaits each, so memory stays flat and writes are served in between.
"""

from collections.abc import AsyncIterator
from typing import Any

from rigctl.api.audit import Problem, Progress
from rigd.model import events, head
from rigd.model.events import GENESIS, Event
from rigd.model.head import Head
from rigd.model.record import NOUNS, Record
from rigd.model.replay import UNREADABLE, Replay, differences
from rigd.queries import contents
from rigd.store.engine import Read, Row

PAGE = 250
PAGE_BYTES = 2 << 20
LISTED = 100
# A page leaves long text out, and it is fetched an event at a time.
SHORT = "CASE WHEN length(text) < 16384 THEN text END"
EVENTS = f"SELECT {', '.join(events.COLUMNS[:-1])}, {SHORT} FROM event"
BEFORE_ALL = -(1 << 63)


class Examination:
    def __init__(self, read: Read, progress: Progress) -> None:
        self.read = read
        self.progress = progress
        self.digest = GENESIS  # of the last event
        self.events = self.records = self.artifacts = self.redactions = self.problem_count = 0
        self.problems: list[Problem] = []
        self.first_break: str | None = None  # in history, which no rebuild can mend

    def report(self, area: str, message: str, seq: int | None, id: str | None = None) -> None:
        self.problem_count += 1
        if area == "history":
            self.first_break = self.first_break or message
        if len(self.problems) < LISTED:
            self.problems.append(Problem(area, message, seq, id))

    def begin(self, step: str, total: int) -> None:
        self.progress.step, self.progress.done, self.progress.total = step, 0, total

    async def _events(self, order: str, **last: Any) -> AsyncIterator[Event]:
        """Every event, sorted by the columns that `last` gives the lowest values of."""
        beyond = f"({order}) > ({', '.join(f':{name}' for name in last)})"
        sql = f"{EVENTS} WHERE {beyond} ORDER BY {order} LIMIT {PAGE}"
        while rows := await self.read(sql, last):
            for row in rows:
                event = Event(*row)
                if row[-1] is None:
                    whole = "SELECT text FROM event WHERE seq = :seq"
                    [(event.text,)] = await self.read(whole, {"seq": event.seq})
                yield event
            last = {name: getattr(event, name) for name in last}
            self.progress.done += len(rows)

    async def check_chain(self, saved: str | None = None) -> None:
        """`saved` is a digest that some event must have."""
        [counters] = await self.read(f"SELECT {head.COLUMNS} FROM head", {})
        end = Head(*counters)
        self.begin("Checking the chain", end.seq)
        seq, digest = 0, GENESIS
        async for event in self._events("seq", seq=BEFORE_ALL):
            if event.seq > seq + 1:
                self._missing(seq + 1, event.seq - 1)
            elif event.digest_after(digest) != event.digest:
                self._unsound(event, "was altered, or is out of its place")
            if not _text_is_intact(event):
                self._unsound(event, "has had its text altered")
            seq, digest = event.seq, event.digest
            self.events += 1
            if digest == saved:
                saved = None
        self.digest = str(digest)
        if seq < end.seq:
            self._missing(seq + 1, end.seq)
        elif (seq, digest) != (end.seq, end.digest):
            self.report("history", f"the store's head does not match its last event, {seq}", seq)
        if saved not in (None, GENESIS):
            why = f"history was cut short or rewritten: it ends at event {seq}"
            self.report("history", f"no event has the saved digest, so {why}", seq)

    def _missing(self, first: int, last: int) -> None:
        which = f"event {first} is" if first == last else f"events {first} to {last} are"
        self.report("history", f"{which} missing", first)

    def _unsound(self, event: Event, how: str) -> None:
        subject = str(event.subject)
        message = f"event {event.seq} ({event.kind}, {subject}) {how}"
        self.report("history", message, event.seq, subject)

    async def wrong_records(self) -> AsyncIterator[tuple[type[Record], str]]:
        """Report and yield each record that is not as its history says. Strays come first."""
        self.begin("Replaying history", self.events)
        for kind in NOUNS.values():
            if kind.chained:
                async for id in self._strays(kind):
                    self.report("state", f"{_name(kind, id)} has no history", None, str(id))
                    yield kind, id
        async for replays in self._replays():
            for noun in dict.fromkeys(replay.noun for replay in replays):
                for id in await self._compare([each for each in replays if each.noun == noun]):
                    yield NOUNS[noun], id

    async def _strays(self, kind: type[Record]) -> AsyncIterator[str]:
        known = "SELECT 1 FROM event WHERE subject = t.id AND noun = :noun LIMIT 1"
        sql = f"SELECT id, ({known}) FROM {kind.table} AS t WHERE id >= :id ORDER BY id LIMIT 2000"
        start, repeated = "", 0
        while rows := (await self.read(sql, {"id": start, "noun": kind.table}))[repeated:]:
            for id, has_history in rows:
                if not has_history:
                    yield id
            start, repeated = rows[-1][0], 1

    async def _replays(self) -> AsyncIterator[list[Replay]]:
        """Finished replays, a page at a time. Records of several kinds may share an id."""
        finished: list[Replay] = []
        current: dict[str, Replay] = {}
        subject, weight = None, 0
        async for event in self._events("subject, seq", subject="", seq=BEFORE_ALL):
            if event.subject != subject:
                finished += current.values()
                subject, current = event.subject, {}
                if len(finished) >= PAGE or weight > PAGE_BYTES:
                    yield finished
                    finished, weight = [], 0
            if event.noun not in current:
                current[event.noun] = Replay(event.noun, event.subject)
            current[event.noun].take(event)
            weight += len(event.text)
        yield [*finished, *current.values()]

    async def _compare(self, replays: list[Replay]) -> list[str]:
        """Compare replays of one noun with what is stored. Returns the ids that differ."""
        kind = NOUNS.get(replays[0].noun)
        sound = []
        for replay in replays:
            self.redactions += replay.redactions
            if fault := replay.fault:
                seq, how = fault
                self.report("history", f"event {seq} ({replay.id}) {how}", seq, str(replay.id))
            elif isinstance(replay.id, str):
                sound.append(replay)
        if kind is None:
            return []
        among = "id IN (SELECT value FROM each(:ids))"
        sql = f"SELECT {kind.columns()} FROM {kind.table} WHERE {among}"
        stored = {row[0]: row for row in await self.read(sql, {"ids": [r.id for r in sound]})}
        self.records += len(stored)
        wrong = []
        for replay in sound:
            faults = replay.detour, _mismatch(replay.record, stored.get(replay.id))
            if how := "; ".join(filter(None, faults)):
                self.report("state", f"{_name(kind, replay.id)} {how}", None, replay.id)
                wrong.append(replay.id)
        return wrong

    async def check_artifacts(self) -> None:
        kept = "FROM artifact WHERE redacted = 0"
        [(total,)] = await self.read(f"SELECT count(DISTINCT digest) {kept}", {})
        self.begin("Checking artifacts", total)
        sql = f"SELECT digest, min(id) {kept} AND digest > :last GROUP BY digest ORDER BY digest"
        last = ""
        while rows := await self.read(f"{sql} LIMIT {PAGE}", {"last": last}):
            for last, id in rows:
                if not await contents.are_intact(self.read, last):
                    self.report("artifact", f"the bytes of {id} are missing or altered", None, id)
                self.artifacts += 1
                self.progress.done += 1


def _text_is_intact(event: Event) -> bool:
    if not event.text_digest:
        return event.salt == event.note == event.text == ""
    try:
        return event.digest_of_text() == event.text_digest
    except UNREADABLE:
        return False


def _name(kind: type[Record], id: str) -> str:
    return f"{'row' if kind.table == 'item' else kind.table} {id}"


def _mismatch(replayed: Record | None, stored: Row | None) -> str:
    if replayed is None:
        return "" if stored is None else "was removed, but is there"
    if stored is None:
        return "is missing"
    # Free text is not quoted: a report may be pasted anywhere.
    return "; ".join(
        f"has another {name} than history gives it"
        if name in replayed.free_text
        else f"has {name} {found!r:.80}, where history says {right!r:.80}"
        for name, right, found in differences(replayed, stored)
    )
