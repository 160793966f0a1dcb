"""`view setup-login`: the PostgreSQL login for custom views, made and saved in one step."""

import asyncio
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

lazy import tomlkit

from rigctl.api.view import Login, SetUpLogin, ViewApi
from rigctl.errors import Unavailable, invalid
from rigd.domain.identity import require_controller
from rigd.queries.context import Context, Service, handler
from rigd.store.engines import database_url
lazy from rigd.store.sandbox import login


def _set_up(service: Service, store_url: str, request: SetUpLogin) -> str:
    admin_url, path = store_url, Path(service.home.config).resolve()
    if request.admin_user:
        password = request.admin_password and request.admin_password.rstrip("\r\n")
        admin_url = login.as_user(store_url, request.admin_user, password)
    try:
        settings = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        role, url = login.set_up(store_url, admin_url, service.config.views_database_url)
        settings["views_database_url"] = service.config.views_database_url = url
        with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
            draft.write(tomlkit.dumps(settings))  # in a file that only its owner can read
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)
    except (OSError, ValueError) as error:
        raise Unavailable("bad_config", f"cannot save the login in {path}: {error}") from None
    return role


@handler(ViewApi.setup_login)
async def setup_login(cx: Context, request: SetUpLogin) -> Login:
    require_controller(cx.caller, "set up the login for views")
    if request.admin_password and not request.admin_user:
        raise invalid("--admin-password goes with --admin-user")
    url = database_url(cx.config)
    role = url and await asyncio.to_thread(_set_up, cx.service, url, request)
    return Login(role, cx.service.home.config)
