"""Sending one message to a desktop, a command or a webhook."""

import asyncio
import html
import os
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import aiohttp
from msgspec import Struct, json

from rigctl.api.notice import Notice
from rigd.config.notify import Route

NTFY_PRIORITIES = {"critical": "5", "urgent": "4", "routine": "3"}
APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


class SendFailed(Exception):
    """Its text is shown and stored, so it never quotes a route's settings or a reply."""


class Message(Struct):
    """One burst of a seat's notices. As JSON, it is what commands and webhooks get."""

    seat: str
    title: str
    text: str
    priority: str
    count: int
    notices: list[Notice]


async def run(
    command: Sequence[str],
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    *,
    capture: bool = False,
) -> tuple[int, str]:
    """A program's exit status and output. Cancelling this kills it, and what it has started."""
    try:
        child = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE if capture else DEVNULL,
            stderr=DEVNULL,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        )
    except OSError as error:
        raise SendFailed(f"cannot run {os.path.basename(command[0])}: {error.strerror}") from None
    try:
        output, _ = await child.communicate(stdin)
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()
        raise
    return child.returncode or 0, (output or b"").decode(errors="replace")


async def _notify(
    command: Sequence[str], stdin: bytes = b"", environment: Mapping[str, str] | None = None
) -> None:
    status, _ = await run(command, stdin, environment)
    if status:
        raise SendFailed(f"{os.path.basename(command[0])} exited with status {status}")


def why_no_desktop() -> str | None:
    if os.environ.get("RIG_DESKTOP") == "0":
        return "RIG_DESKTOP is 0"
    if sys.platform != "darwin":
        if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"))):
            return "the daemon was not started from a desktop"
        if not shutil.which("notify-send"):
            return "notify-send is not installed"
    return None


def desktop_command(message: Message, platform: str) -> list[str]:
    if platform == "darwin":
        script = [word for line in APPLESCRIPT for word in ("-e", line)]
        return ["osascript", *script, message.title, message.text]
    # notify-send reads backslash escapes in the body, and the desktop then reads markup.
    body = html.escape(message.text, quote=False).replace("\\", "\\\\")
    urgency = "critical" if message.priority == "critical" else "normal"
    return ["notify-send", "--app-name=rigd", f"--urgency={urgency}", "--", message.title, body]


async def to_desktop(message: Message) -> None:
    await _notify(desktop_command(message, sys.platform))


async def to_command(route: Route, message: Message) -> None:
    environment = {
        "RIG_NOTIFY_SEAT": message.seat,
        "RIG_NOTIFY_TITLE": message.title,
        "RIG_NOTIFY_TEXT": message.text,
    }
    program, *arguments = route.command or [""]
    command = [os.path.expanduser(program), *arguments]
    await _notify(command, json.encode(message) + b"\n", environment)


def _request(format: str, message: Message) -> tuple[dict[str, str], bytes]:
    if format == "ntfy":
        about = {"Title": message.title, "Priority": NTFY_PRIORITIES[message.priority]}
        return about | {"Content-Type": "text/plain; charset=utf-8"}, message.text.encode()
    body: object = message
    if format == "slack":  # unescaped, `<!channel>` in a summary would page everyone
        text = html.escape(f"{message.title}\n{message.text}", quote=False)
        body = {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return {"Content-Type": "application/json"}, json.encode(body)


async def to_webhook(route: Route, message: Message) -> None:
    ours, body = _request(route.format, message)
    headers = {name.title(): value for name, value in (*ours.items(), *route.headers.items())}
    try:
        # A redirect could take the headers, and their secrets, to another host.
        async with aiohttp.request(
            "POST", str(route.url), data=body, headers=headers, allow_redirects=False
        ) as reply:
            status = reply.status
    except aiohttp.ClientSSLError:
        raise SendFailed("its TLS certificate or handshake was refused") from None
    except aiohttp.ClientConnectorDNSError:
        raise SendFailed("its host was not found") from None
    except aiohttp.ClientConnectorError:
        raise SendFailed("no connection could be made") from None
    except (aiohttp.ClientError, ValueError) as error:  # whose text may hold the URL
        raise SendFailed(f"the request failed ({type(error).__name__})") from None
    if not 200 <= status < 300:
        raise SendFailed(f"it answered HTTP {status}")
