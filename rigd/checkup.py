"""`rigd check`: whether a daemon could start here. It changes nothing, and needs no daemon."""

import os
import shlex
import shutil
import socket
from collections.abc import Iterator

from rigctl import process
from rigctl.errors import RigError
from rigctl.findings import Finding, failed
from rigctl.home import Home
from rigd import config
from rigd.config import Config
from rigd.server.listener import listener_for
from rigd.store import migrations
from rigd.store.engines import database_url, engine_for
from rigd.store.inspection import sound_format
lazy from rigd.store.postgres.database import Database
lazy from rigd.store.postgres.setup import format_of


def findings(home: Home) -> Iterator[Finding]:
    try:
        settings = config.load(home)
    except RigError as error:
        yield failed("config", error, "correct the file")
        return
    found = os.path.exists(home.config)
    yield Finding("config", "ok", home.config if found else "no config.toml, so the defaults apply")
    for name, check in (("listen", _listener), ("store", _store), ("programs", _programs)):
        try:
            yield from check(home, settings)
        except RigError as error:
            yield failed(name, error, f"correct {home.config}")


def _listener(home: Home, settings: Config) -> Iterator[Finding]:
    listener = listener_for(home, settings)
    if listener is None:
        return
    try:
        if process.lock_holder(home) is None:
            family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
            socket.create_server((listener.host, listener.port), family=family).close()
    except OSError as error:
        message = f"cannot listen on {settings.listen}: {error.strerror}"
        yield Finding("listen", "fail", message, "free that port, or change listen")
    else:
        yield Finding("listen", "ok", listener.url(listener.port))


def _store(home: Home, settings: Config) -> Iterator[Finding]:
    configured, url = settings.database_url, database_url(settings)
    where = engine_for(home, settings).description
    if url:
        found = _postgres_format(url)
    else:
        found = sound_format(where, thorough=False) if os.path.exists(where) else 0
    yield Finding("store", "ok", f"{where}: {f'format {found}' if found else 'not made yet'}")
    if url != configured:
        yield Finding(
            "store",
            "warn",
            "only RIG_DATABASE_URL names it, so a daemon started elsewhere uses another store",
            f"set database_url in {home.config}",
        )
    if url and os.path.exists(home.database):
        message = f"{home.database} is no longer the store, and keeps even redacted text"
        fix = f"once you have imported it: rm {shlex.quote(home.database)}*"
        yield Finding("store", "warn", message, fix)
    if not url and found and not os.access(where, os.W_OK):
        yield Finding("store", "fail", f"you may not write {where}", "correct its owner and mode")


def _postgres_format(url: str) -> int:
    database = Database(url)
    with database.explained(), database.connect() as db:
        found = format_of(db)
    migrations.script("postgres", found)  # which refuses one that is too new
    return found


def _programs(home: Home, settings: Config) -> Iterator[Finding]:
    """Nothing is run. A relative path depends on where it will be run, so it is passed over."""
    commands = {f"notify.routes.{name}": r.command for name, r in settings.notify.routes.items()}
    commands |= {f"verifiers.{name}": v.command for name, v in settings.verifiers.items()}
    for name, command in commands.items():
        program = command[0] if command else ""
        relative = "/" in program and not os.path.isabs(program)
        if program and not relative and not shutil.which(program):
            message = f"the command of {name} is not an installed program"
            yield Finding("programs", "warn", message, "install it, or give its full path")
