"""The daemon: its lock, store, alarm and socket, started in order and stopped in reverse."""

import asyncio
import fcntl
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from aiohttp import web

from rigctl.errors import Conflict
from rigctl.home import Home
from rigd.config import Config
from rigd.domain.seats import ensure_human
from rigd.domain.tick import Ticker
from rigd.queries.context import BACKGROUND, Service
from rigd.server.app import make_app
from rigd.server.bodies import SMALL
from rigd.server.dispatch import modules_of
from rigd.server.listener import listener_for
from rigd.store.engines import engine_for
from rigd.store.store import Store
from rigd.wakes.alarm import Alarm

log = logging.getLogger(__name__)

PARTS = ("rigd.domain", "rigd.queries", "rigd.wakes", "rigd.board")
BACKLOG = 4096


@asynccontextmanager
async def sole_daemon(home: Home) -> AsyncIterator[None]:
    """Hold the home's lock, which the kernel frees however this process ends."""
    with open(home.lock, "a+") as lock:
        for tries_left in reversed(range(10)):  # a client that probes the lock holds it briefly
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not tries_left:
                    raise Conflict(
                        "already_running",
                        f"a daemon is already running for {home.path}",
                        "to stop it: rigctl daemon stop",
                    ) from None
                await asyncio.sleep(0.02)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield


@contextmanager
def _socket_file(home: Home) -> Iterator[str]:
    os.makedirs(os.path.dirname(home.socket()), mode=0o700, exist_ok=True)
    path = Path(home.socket())  # asked again, as that checks who owns the folder
    path.unlink(missing_ok=True)
    try:
        yield str(path)
    finally:
        path.unlink(missing_ok=True)


async def _end(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


def _report(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        log.error("%s stopped", task.get_name(), exc_info=task.exception())


@asynccontextmanager
async def own_store(
    home: Home, config: Config, clock: Callable[[], int] | None = None
) -> AsyncIterator[Store]:
    """The home's store, open and under its lock."""
    for package in PARTS:
        modules_of(package)
    home.create()
    async with sole_daemon(home):
        store = Store(engine_for(home, config), config, clock, Ticker())
        try:
            await store.open()
            yield store
        finally:
            await store.close()


@asynccontextmanager
async def running(
    home: Home, config: Config, clock: Callable[[], int] | None = None
) -> AsyncIterator[Service]:
    """Serve for as long as the block lasts. `clock` gives milliseconds, in place of the time."""
    listener = listener_for(home, config)
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(own_store(home, config, clock))
        alarm = Alarm(store, config)
        alarm.start()
        stack.callback(alarm.stop)
        await store.writer.write(ensure_human)

        service = Service(home, config, store)
        await stack.enter_async_context(service.on_stop)
        for run in BACKGROUND:
            task = asyncio.create_task(run(service), name=run.__qualname__)
            task.add_done_callback(_report)
            stack.push_async_callback(_end, task)

        path = stack.enter_context(_socket_file(home))
        local = await _runner(stack, service, tokens_only=config.auth == "token")
        if listener:  # first, as it is the likelier to fail
            remote = await _runner(stack, service, tokens_only=True)
            await web.TCPSite(
                remote, listener.host, listener.port, ssl_context=listener.tls, backlog=BACKLOG
            ).start()
            service.url = listener.url(remote.addresses[0][1])
        await web.UnixSite(local, path, backlog=BACKLOG).start()
        os.chmod(path, 0o600)
        stack.callback(store.hub.close)  # first, so that waits and streams do not delay the rest
        yield service


async def _runner(stack: AsyncExitStack, service: Service, *, tokens_only: bool) -> web.AppRunner:
    app = make_app(service, tokens_only=tokens_only)
    # Cancelling the handlers of callers that have left keeps a dead waiter from claiming.
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=2,
        read_bufsize=SMALL // 2,  # it pauses a sender at twice this
        auto_decompress=False,  # or a small request could be a large one
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    return runner
