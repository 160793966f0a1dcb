"""What an awaiting handler is given, and how it makes itself known."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from typing import Any

from msgspec import Struct, json

from rigctl.api.base import Listing, Op, Page, Request, Write
from rigctl.errors import RigError, invalid
from rigctl.home import Home
from rigd.config import Config
from rigd.domain import notices
from rigd.domain.identity import bearer, caller_in, identify, permit
from rigd.domain.jobs import job_for
from rigd.model import ids
from rigd.model.caller import Caller, Credentials
from rigd.model.item import Item
from rigd.model.roster import Roster
from rigd.queries.bearers import Bearers
from rigd.queries.traffic import Traffic
from rigd.store.jobs import Job
from rigd.store.store import Store
from rigd.store.tx import Tx

SEEN_EVERY = 10_000


class Service:
    """What lasts as long as the daemon."""

    def __init__(self, home: Home, config: Config, store: Store) -> None:
        self.home = home
        self.config = config
        self.store = store
        self.url: str | None = None  # where it serves remote seats
        self.traffic = Traffic()
        self.bearers = Bearers(store)
        self.on_stop = AsyncExitStack()  # unwound before the store closes
        self._parts: dict[Any, Any] = {}
        self._seen: dict[str, int] = {}

    def part[T](self, make: Callable[[Service], T]) -> T:
        """The daemon's one instance of something, made when first asked for."""
        if make not in self._parts:
            self._parts[make] = make(self)
        return self._parts[make]  # type: ignore[no-any-return]

    async def context(self, credentials: Credentials, rig: str | None = None) -> Context:
        token = await self.bearers.check(credentials.token) if credentials.token else None
        roster = await self.store.roster()
        caller = bearer(token, credentials, roster) if token else identify(credentials, roster, rig)
        now = self.store.now()
        if abs(now - self._seen.get(caller.seat, 0)) > SEEN_EVERY:
            self._seen[caller.seat] = now
            self.store.writer.submit([Job(lambda tx: notices.saw(tx, caller.seat))])
        return Context(self, self.store, self.config, credentials, caller, roster, rig)


class Context(Struct):
    """One request's view of the daemon."""

    service: Service
    store: Store
    config: Config
    credentials: Credentials
    caller: Caller
    roster: Roster
    named_rig: str | None

    @property
    def rig(self) -> str | None:
        """The current rig of a read. None covers every rig."""
        return self.roster.known_rig(self.named_rig) if self.named_rig else self.caller.rig

    async def item(self, given: str) -> Item:
        """The row that a caller means by a full or a short id."""
        if ids.is_item_id(given):
            no = ids.number_of(given, (await self.store.head()).salt)
            for item in await self.store.find(Item, "no = :no", no=no):
                if item.id.endswith(given.lower()):
                    return item
        raise ids.no_such_item(given)

    async def roster_now(self) -> Roster:
        """The seats again, after a read: a row may name one that came in since the request."""
        self.roster = await self.store.roster()
        return self.roster

    async def recheck(self) -> None:
        """Refuse a caller whose token has ended, before giving it what was read after a wait."""
        if self.credentials.token:
            await self.service.bearers.check(self.credentials.token)

    async def write[T](self, run: Callable[[Tx], T], *, heavy: bool = False) -> T:
        """Run a function in the writer, as this caller."""

        def as_caller(tx: Tx) -> T:
            tx.caller = caller_in(tx, self.credentials, self.named_rig)
            return run(tx)

        return await self.store.writer.write(as_caller, heavy=heavy)

    async def apply[Reply](self, op: Op[..., Reply], request: Write) -> Reply:
        """Run a write's own rule, idempotency key and all."""
        job = job_for(op, request, self.credentials)
        await self.store.writer.submit([job])
        if isinstance(job.outcome, RigError):
            raise job.outcome
        reply, body = job.outcome
        return json.decode(body, type=op.reply) if reply is None else reply


type Handle[Reply] = Callable[[Context, Any], Awaitable[Reply]]


class Handler(Struct):
    handle: Handle[Any]
    when: Callable[[Any], bool] | None


HANDLERS: dict[str, Handler] = {}
BACKGROUND: list[Callable[[Service], Coroutine[Any, Any, None]]] = []


def handler[Reply](
    op: Op[..., Reply], *, when: Callable[[Any], bool] | None = None
) -> Callable[[Handle[Reply]], Handle[Reply]]:
    """Make a coroutine an operation's handler. Where `when` says no, the op's rule runs instead."""

    def register(handle: Handle[Reply]) -> Handle[Reply]:
        async def as_bearer(cx: Context, request: Request, token: str) -> Reply:
            permit(cx.caller, op)
            async with cx.service.bearers.while_valid(token):
                reply = await handle(cx, request)
            if request.patience is not None and not op.writes:
                await cx.recheck()
            return reply

        def guarded(cx: Context, request: Request) -> Awaitable[Reply]:
            token = cx.caller.token
            return as_bearer(cx, request, token) if token else handle(cx, request)

        HANDLERS[op.name] = Handler(guarded, when)
        return handle

    return register


def background(
    run: Callable[[Service], Coroutine[Any, Any, None]],
) -> Callable[[Service], Coroutine[Any, Any, None]]:
    """Run a coroutine from the daemon's start until its stop cancels it."""
    BACKGROUND.append(run)
    return run


@background
async def cut_off_ended_tokens(service: Service) -> None:
    await service.bearers.watch()


def countdown(span: int) -> Callable[[], float]:
    """A function that gives the seconds left of `span` milliseconds."""
    clock = asyncio.get_running_loop().time
    end = clock() + span / 1000
    return lambda: end - clock()


def cursor_numbers(request: Listing, count: int) -> list[int] | None:
    """A cursor is the sort key of the last entry given: numbers joined by dots."""
    if request.cursor is None:
        return None
    parts = request.cursor.split(".")
    if len(parts) != count or not all(p.isascii() and p.isdigit() and len(p) < 19 for p in parts):
        raise invalid(
            f"{request.cursor!r} is not a cursor of this list",
            "pass the next_cursor of the same command",
        )
    return [int(part) for part in parts]


def page[T, E](
    found: Sequence[T],
    request: Listing,
    present: Callable[[T], E],
    sort_key: Callable[[T], Sequence[object]],
) -> Page[E]:
    """`found` was read with a limit of one more than asked, to tell whether there is more."""
    entries, more = found[: request.limit], len(found) > request.limit
    cursor = ".".join(map(str, sort_key(entries[-1]))) if more else None
    return Page([present(entry) for entry in entries], more, cursor)
