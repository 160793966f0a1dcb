"""Watching the stream. Watchers read in rounds, and those that want the same share one read.

Nothing is queued for a watcher: it has only a cursor, so one that is slow or gone costs nothing.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct, json

from rigctl.api.stream import Observed, StreamApi, WatchStream
from rigctl.durations import milliseconds
from rigctl.errors import invalid
from rigd.domain import stream
from rigd.queries.context import Context, Service, countdown, handler
from rigd.queries.intake import Selection, start_of, whole
from rigd.store.store import Store

ENTRIES = 1000  # in one read; in a burst a crowd falls behind, so that writers do not
# Seconds between rounds, for each watcher in the last. A crowd gets larger pieces less often,
# which bounds its share of the daemon's time, and a lone watcher gets each entry at once.
PACE = 0.002
SLOWEST = 0.25


Entries = list[tuple[int, bytes]]  # each observation's seq and JSON


class Piece(Struct):
    entries: Entries
    cursor: int
    more: bool = False
    forms: dict[object, bytes] = {}

    def written(self, write: Callable[[Entries], bytes]) -> bytes:
        """The entries as they are sent, made once for all who share the piece."""
        if write not in self.forms:
            self.forms[write] = write(self.entries)
        return self.forms[write]


class Round(Struct):
    """Every read of a round ends at the same place, so watchers that catch up fall into step."""

    end: int
    reads: dict[tuple[Selection, int], asyncio.Task[Piece]]


async def _read(store: Store, selection: Selection, after: int, end: int) -> Piece:
    where, params = selection.where(store.engine.dialect)
    params |= {"after": after, "end": end}
    found, more = await whole(store, f"{where} AND no <= :end", params, ENTRIES)
    entries = [(entry.no, json.encode(stream.shown(entry))) for entry in found]
    return Piece(entries, found[-1].no if more and found else max(after, end), more)


class Rounds:
    def __init__(self, service: Service) -> None:
        self._store = service.store
        self._next: asyncio.Task[Round] | None = None
        self._joined = 0
        self._not_before = 0.0

    async def read(self, selection: Selection, after: int) -> Piece:
        """What follows a cursor, as of a moment later than this call."""
        self._joined += 1
        if self._next is None:
            self._next = asyncio.create_task(self._begin())
        round = await asyncio.shield(self._next)
        if (selection, after) not in round.reads:
            reading = _read(self._store, selection, after, round.end)
            round.reads[selection, after] = asyncio.create_task(reading)
        return await asyncio.shield(round.reads[selection, after])

    async def _begin(self) -> Round:
        clock = asyncio.get_running_loop().time
        await asyncio.sleep(self._not_before - clock())
        self._not_before = clock() + min(SLOWEST, PACE * self._joined)
        self._next, self._joined = None, 0
        return Round((await self._store.head()).seq, {})


class Watcher:
    def __init__(self, cx: Context, request: WatchStream, cursor: int) -> None:
        self._rounds = cx.service.part(Rounds)
        self._selection = Selection.of(cx, request)
        self.piece = Piece([], cursor)  # the last that it read

    @classmethod
    async def start(cls, cx: Context, request: WatchStream) -> Watcher:
        given, end = request.cursor, (await cx.store.head()).seq
        if given is None:
            return cls(cx, request, end if request.no_replay else await start_of(cx, request.since))
        # One from the future, as after a restore, would silently skip what comes next.
        if not (given.isascii() and given.isdigit() and len(given) < 19 and int(given) <= end):
            hint = "pass the seq of the last observation that you saw"
            raise invalid(f"{given[:40]!r} is not a place in this stream", hint)
        return cls(cx, request, int(given))

    async def next(self) -> Entries:
        """The next entries; none if it has caught up."""
        while True:
            self.piece = piece = await self._rounds.read(self._selection, self.piece.cursor)
            if piece.entries or not piece.more:
                return piece.entries


def _as_array(entries: Entries) -> bytes:
    return b"[%s]" % b",".join(body for _, body in entries)


@handler(StreamApi.watch_)
async def watch(cx: Context, request: WatchStream) -> Observed:
    left = countdown(milliseconds(request.patience, "timeout", allow_zero=True))
    watcher = await Watcher.start(cx, request)
    with cx.store.hub.listen(stream.TOPIC) as bell:
        # A caller that has no cursor gets one at once, so that a retry cannot start from later.
        while not await watcher.next() and request.cursor is not None:
            if left() <= 0 or not await bell.wait(left()):
                break
    items: Any = Raw(watcher.piece.written(_as_array))
    return Observed(items, str(watcher.piece.cursor))
