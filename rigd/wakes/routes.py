"""`rigctl route`: listing routes, trying them, and giving a seat a tmux pane."""

import asyncio
from functools import partial

from msgspec import structs

from rigctl.api.base import Page
from rigctl.api.route import (
    Attached,
    AttachPane,
    DetachPane,
    ListRoutes,
    Route,
    RouteApi,
    Tried,
    TryRoute,
)
from rigctl.errors import Denied, NotFound, Unavailable, invalid
from rigd.config.notify import TMUX
from rigd.domain import deliveries
from rigd.domain.identity import require_controller
from rigd.model.route import Pane
from rigd.model.times import maybe_moment
from rigd.queries.context import Context, handler, page
from rigd.store.tx import Tx
from rigd.wakes import courier, tmux
from rigd.wakes.senders import Message, SendFailed


@handler(RouteApi.list)
async def list_routes(cx: Context, request: ListRoutes) -> Page[Route]:
    known = sorted(await courier.ways(cx.service), key=lambda way: way.id)
    found = []
    later = [way for way in known if way.id > (request.cursor or "")][: request.limit + 1]
    for way, delivery in await courier.progress(cx.service, later):
        failing = delivery.failures > 0 and not way.off
        found.append(
            Route(
                *(way.route, way.kind, way.seat),
                "off" if way.off else "failing" if failing else "ok",
                await courier.count_unsent(cx.service, way, delivery),
                maybe_moment(delivery.sent_at),
                delivery.failures,
                maybe_moment(delivery.due_at) if failing else None,
                way.off or delivery.error,
            )
        )
    return page(found, request, lambda r: r, lambda r: [deliveries.delivery_id(r.name, r.seat)])


@handler(RouteApi.test)
async def try_route(cx: Context, request: TryRoute) -> Tried:
    if cx.caller.kind != "human":
        require_controller(cx.caller, "send a test message")
    known = [way for way in await courier.ways(cx.service) if way.kind != TMUX]
    named = [way for way in known if way.route == request.name]
    if not named:
        names = ", ".join(dict.fromkeys(way.route for way in known)) or "none"
        hint = f"routes: {names}; after a change to config.toml, run rigctl daemon stop"
        raise NotFound("not_found", f"there is no route {request.name}", hint)
    way = named[0]
    text = f"The route {way.route} works."
    try:
        if way.off:
            raise SendFailed(way.off)
        message = Message(way.seat, f"rigd: a test for {way.seat}", text, "routine", 0, [])
        await courier.send(cx.service, way, message)
    except SendFailed as failure:
        raise Unavailable("route_failed", f"the route {way.route} failed: {failure}") from None
    for way in named:
        await cx.write(partial(deliveries.mended, route=way.route, seat=way.seat))
    return Tried(way.route)


def _own_agent_seat(cx: Context, name: str) -> str:
    seat = cx.roster.recognise(name, cx.rig)
    if seat.kind != "agent":
        raise invalid(f"{seat.id} is not an agent, and only agents are nudged")
    if cx.caller.kind != "human" and not cx.caller.controller and cx.caller.seat != seat.id:
        raise Denied("denied", f"only {seat.id} or a person may choose its pane")
    return seat.id


@handler(RouteApi.attach)
async def attach(cx: Context, request: AttachPane) -> Attached:
    seat = _own_agent_seat(cx, request.seat)
    if request.socket is None:
        raise invalid("name the tmux server's socket", "tmux display -p '#{socket_path}'")
    try:
        async with asyncio.timeout(cx.config.notify.timeout_ms / 1000):
            pane = await tmux.identify(seat, request.socket, request.pane, request.pid)
    except (SendFailed, TimeoutError) as failure:
        hint = f"in the agent's pane: rigctl seat run {seat} --tmux -- COMMAND"
        raise invalid(str(failure) or "tmux did not answer", hint) from None

    def remember(tx: Tx) -> None:
        tx.put(Pane, seat, structs.asdict(pane))
        deliveries.forget(tx, TMUX, seat)

    await cx.write(remember)
    return Attached(seat, pane.pane)


@handler(RouteApi.detach)
async def detach(cx: Context, request: DetachPane) -> Attached:
    seat = _own_agent_seat(cx, request.seat)

    def forget(tx: Tx) -> None:
        tx.drop(Pane, seat)
        deliveries.forget(tx, TMUX, seat)

    await cx.write(forget)
    return Attached(seat, None)
