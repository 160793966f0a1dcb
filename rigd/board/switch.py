"""Turning the board on and off."""

import asyncio

from rigctl.api.board import BoardApi, BoardClosed, BoardLink, CloseBoard, OpenBoard
from rigd.domain.identity import require_controller, require_person
from rigd.queries.context import Context, Service, handler
lazy from rigd.board.site.server import Site


class Switch:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._site: Site | None = None
        self._turning = asyncio.Lock()
        service.on_stop.push_async_callback(self.turn_off)

    async def turn_on(self) -> Site:
        async with self._turning:
            if self._site is None:
                self._site = await Site.start(self._service)
            return self._site

    async def turn_off(self) -> bool:
        async with self._turning:
            site, self._site = self._site, None
            if site:
                await site.stop()
            return site is not None


# Both are shielded, so that a caller who leaves cannot leave a port half open.


@handler(BoardApi.open)
async def open_board(cx: Context, request: OpenBoard) -> BoardLink:
    require_person(cx.caller, "open the board")
    site = await asyncio.shield(cx.service.part(Switch).turn_on())
    return BoardLink(site.link_for(cx))


@handler(BoardApi.close)
async def close_board(cx: Context, request: CloseBoard) -> BoardClosed:
    require_controller(cx.caller, "turn the board off")
    return BoardClosed(await asyncio.shield(cx.service.part(Switch).turn_off()))
