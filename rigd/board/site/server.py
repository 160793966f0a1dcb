"""The board's own listener. It serves pages only: the daemon's API is not on this port."""

from typing import Self

from aiohttp import web
from msgspec import structs

from rigctl.api import limits
from rigctl.api.board import Link
from rigctl.errors import Unavailable
from rigd.board.site import (
    actions,
    artifacts,
    door,
    live,
    needs,
    plot,
    pools,
    row,
    stream,
    views,
    work,
)
from rigd.board.site.render import FOLDER
from rigd.board.site.sessions import Sessions
from rigd.model.times import moment
from rigd.queries.context import Context, Service
from rigd.server.listener import Listener, listener_for
from rigd.server.web import SERVICE

PAGES = (door, needs, work, row, artifacts, pools, stream, plot, views, actions, live)
# A form's text is percent-encoded, which can triple it.
LARGEST_FORM = 4 * limits.BODY


def _listener(service: Service) -> Listener:
    """The rules for remote seats apply: off loopback, it is TLS or nothing."""
    config = structs.replace(service.config, listen=service.config.board.listen)
    if config.board.is_loopback():  # the certificate is for another name
        config.tls_cert = config.tls_key = None
    listener = listener_for(service.home, config)
    assert listener
    return listener


def _application(service: Service) -> web.Application:
    app = web.Application(client_max_size=LARGEST_FORM, middlewares=[door.guard])
    app.on_response_prepare.append(door.add_headers)
    app[SERVICE] = service
    app[door.SESSIONS] = Sessions(service.store.now)
    app[door.ADDRESS] = door.Address()
    app.router.add_static("/static", FOLDER / "static")
    for module in PAGES:
        app.add_routes(module.routes)
    return app


class Site:
    def __init__(self, runner: web.AppRunner) -> None:
        self._runner = runner

    @classmethod
    async def start(cls, service: Service) -> Self:
        settings, listener, app = service.config.board, _listener(service), _application(service)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(
                runner, listener.host, listener.port, ssl_context=listener.tls
            ).start()
        except OSError as error:
            await runner.cleanup()
            raise Unavailable(
                "board_failed",
                f"the board cannot listen on {settings.listen}: {error.strerror}",
                "change board.listen in config.toml, then: rigctl daemon stop",
            ) from error
        app[door.ADDRESS].set(listener.url(runner.addresses[0][1]), settings.url)
        return cls(runner)

    def link_for(self, cx: Context) -> Link:
        app = self._runner.app
        token, expires_at = app[door.SESSIONS].invite(cx.credentials)
        url = f"{app[door.ADDRESS].origin}/enter?token={token}"
        return Link(url, cx.caller.seat, moment(expires_at), cx.config.board.url is None)

    async def stop(self) -> None:
        await self._runner.cleanup()
