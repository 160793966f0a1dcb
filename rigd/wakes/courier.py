"""The courier watches for notices that a route should carry, and sends them after the commit."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct

from rigctl.api.item import PRIORITIES
from rigctl.cli.text import one_line
from rigctl.errors import RigError
from rigd.config.notify import DESKTOP, TMUX
from rigd.domain import deliveries, notices
from rigd.model.roster import Roster
from rigd.model.route import Delivery, Pane
from rigd.model.seat import Notice
from rigd.queries.context import Service, background
from rigd.queries.notices import shown
from rigd.store.tx import Tx
from rigd.wakes import senders, tmux
from rigd.wakes.senders import Message, SendFailed

log = logging.getLogger(__name__)

MOST, MESSAGE_BYTES = 20, 3000  # ntfy makes an attachment of a longer message than 4,096 bytes
BETWEEN_LOOKS, AFTER_TROUBLE = 0.05, 5  # seconds; the first bounds its cost under heavy load


class Way(Struct):
    """One route, for one seat. `off` says why it cannot be used at all."""

    route: str
    kind: str
    seat: str
    send: Callable[[Message], Awaitable[None]]
    action_only: bool = False
    off: str | None = None

    @property
    def id(self) -> str:
        return deliveries.delivery_id(self.route, self.seat)


def _seats(named: list[str] | None, roster: Roster) -> list[str]:
    if named is None:
        people = (s for s in roster.values() if s.kind == "human" and not s.retired_to)
        return [seat.id for seat in people]
    return list(dict.fromkeys(roster.qualify(name, None) for name in named))


async def _nudge(service: Service, pane: Pane, message: Message) -> None:
    try:
        await tmux.nudge(pane)
    except tmux.Gone as error:
        why = str(error)

        def give_up(tx: Tx) -> None:
            if tx.get(Pane, pane.id) == pane:  # or the seat has another by now
                tx.touch(pane, gone=why)

        await service.store.writer.write(give_up)
        raise


async def ways(service: Service) -> list[Way]:
    """Every way that this daemon knows to reach a seat."""
    notify, roster = service.config.notify, await service.store.roster()
    found = []
    if notify.desktop:
        off = senders.why_no_desktop()
        seats = _seats(None if notify.desktop is True else notify.desktop, roster)
        found += [Way(DESKTOP, DESKTOP, seat, senders.to_desktop, off=off) for seat in seats]
    for name, route in notify.routes.items():
        kind, send = (
            ("webhook", senders.to_webhook) if route.url else ("command", senders.to_command)
        )
        for seat in _seats(route.seats, roster):
            found.append(Way(name, kind, seat, partial(send, route), route.action_only))
    for pane in await service.store.find(Pane, "host = :host", host=socket.gethostname()):
        found.append(Way(TMUX, TMUX, pane.id, partial(_nudge, service, pane), off=pane.gone))
    for way in found:
        if way.seat not in roster:
            way.off = "there is no such seat"
    return found


async def progress(service: Service, found: list[Way]) -> list[tuple[Way, Delivery]]:
    known = {each.id: each for each in await service.store.find(Delivery, "TRUE")}
    return [(way, known.get(way.id) or Delivery(way.id, way.route, way.seat)) for way in found]


async def count_unsent(service: Service, way: Way, delivery: Delivery) -> int:
    where, params = deliveries.unsent(delivery, way.action_only)
    [(count,)] = await service.store.rows(f"SELECT count(*) FROM notice WHERE {where}", **params)
    return int(count)


def compose(seat: str, first: list[Notice], count: int) -> Message:
    lines, room = [], MESSAGE_BYTES
    for notice in first:
        line = one_line(notice.text, MESSAGE_BYTES // 4)
        room -= len(line.encode()) + 1
        if room < -1:
            break
        lines.append(line)
    if count > len(lines):
        lines.append(f"{count - len(lines)} more: rigctl notice list")
    title = f"rigd: {first[0].kind if count == 1 else f'{count} notices'} for {seat}"
    priority = PRIORITIES[min(notice.rank for notice in first)]
    return Message(seat, title, "\n".join(lines), priority, count, list(map(shown, first)))


async def send(service: Service, way: Way, message: Message) -> None:
    try:
        async with asyncio.timeout(service.config.notify.timeout_ms / 1000):
            await way.send(message)
    except TimeoutError:
        raise SendFailed("it did not finish in time (notify.timeout)") from None
    except SendFailed, RigError:
        raise
    except Exception as error:  # one route must not stop the rest, nor its settings reach the log
        raise SendFailed(f"it failed unexpectedly ({type(error).__name__})") from None


async def _carry(service: Service, way: Way) -> None:
    def take(tx: Tx) -> tuple[list[Notice], int, int]:
        return *deliveries.take(tx, way.route, way.seat, way.action_only, MOST), tx.head.notice_no

    write = service.store.writer.write
    first, count, last_no = await write(take)
    if not count:
        return
    try:
        await send(service, way, compose(way.seat, first, count))
    except SendFailed as failure:
        error = str(failure)
        log.warning("the route %s could not reach %s: %s", way.route, way.seat, error)
        # A pane that is busy is no fault for a person to mend, and the ladder covers it.
        report = way.kind != TMUX
        await write(lambda tx: deliveries.failed(tx, way.route, way.seat, error, report=report))
    else:
        await write(lambda tx: deliveries.sent(tx, way.route, way.seat, last_no))


class Courier:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._carrying: set[str] = set()
        self._topics: set[str] = set()

    async def run(self) -> None:
        hub = self._service.store.hub
        async with asyncio.TaskGroup() as tasks:
            while not hub.closed:
                try:
                    await self._round(tasks)
                    await asyncio.sleep(BETWEEN_LOOKS)
                except RigError:
                    await asyncio.sleep(AFTER_TROUBLE)

    async def _round(self, tasks: asyncio.TaskGroup) -> None:
        """Start what can be started, then wait for a reason to look again."""
        service = self._service
        with service.store.hub.listen(deliveries.TOPIC, *self._topics) as bell:
            known = await ways(service)
            # A seat that is named in the config may be added later, and a person too.
            topics = {notices.TO_PEOPLE, *(notices.topic(way.seat) for way in known)}
            if topics != self._topics:
                self._topics = topics
                return
            usable = [way for way in known if not way.off]
            for way, delivery in await progress(service, usable):
                if delivery.due_at is not None or way.id in self._carrying:
                    continue
                if delivery.gathered or await count_unsent(service, way, delivery):
                    self._carrying.add(way.id)
                    tasks.create_task(self._carry(way))
            await bell.wait()

    async def _carry(self, way: Way) -> None:
        try:
            await _carry(self._service, way)
        except RigError:
            await asyncio.sleep(AFTER_TROUBLE)
        finally:
            self._carrying.discard(way.id)
            self._service.store.hub.publish([deliveries.TOPIC])


@background
async def carry_notices(service: Service) -> None:
    await Courier(service).run()
