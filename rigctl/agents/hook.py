"""`rig-hook EVENT`: the program that Claude Code, Codex and Gemini CLI run at points in a turn.

It runs after every tool call, so until it has something to say it imports next to nothing, not
even `json`. Every client takes exit code 2 for "block", so every failure is a silent exit 0.
"""

import os
import sys

lazy from rigctl.agents.speaking import speak, wake_when_needed
lazy from rigctl.transport import Endpoint, Transport
lazy from rigctl.wire import identity_headers

EVENTS = ("start", "compact", "prompt", "tool", "stop", "idle")
USAGE = f"""\
Usage: rig-hook {"|".join(EVENTS)}

Agent clients run this; rigctl setup claude|codex|gemini tells them to.
With no seat, no daemon or any failure it prints nothing. RIG_DEBUG=1 shows why.
"""
TIMEOUT = 3  # seconds that an agent may be kept waiting by a daemon that hangs
NOTHING = b"{}"


def main() -> None:
    code = 0
    try:
        code = run(sys.argv[1] if len(sys.argv) > 1 else "--help")
    except BaseException:
        if os.environ.get("RIG_DEBUG"):
            sys.excepthook(*sys.exc_info())
    finally:
        os._exit(code)  # it skips the interpreter's tidying, and anything that could fail there


def run(event: str) -> int:
    if event in ("-h", "--help"):
        os.write(1, USAGE.encode())
        return 0
    # Read even if it goes unused, or the client's write could fail.
    given = b"" if os.isatty(0) else sys.stdin.buffer.read()
    if event not in EVENTS:
        raise ValueError(f"there is no hook {event!r}")
    if not any(map(os.environ.get, ("RIG_SEAT", "RIG_TOKEN", "RIG_TOKEN_FILE"))):
        raise LookupError("there is no seat: start the client with rigctl seat run")
    transport = _transport(event)
    if event == "idle":
        return wake_when_needed(transport, _request(event))
    reply = ask(transport, _request(event))
    if reply != NOTHING:
        speak(transport, event, _request(event), reply, given)
    return 0


def _transport(event: str) -> Transport:
    starts = event == "start"  # which restarts a stopped daemon, so that timers outlive a reboot
    endpoint = Endpoint(autostart=None if starts else False, timeout=TIMEOUT)
    endpoint.retry_for = TIMEOUT if starts else 0
    return Transport(endpoint, identity_headers(None, None))


def _request(event: str) -> bytes:
    item = os.environ.get("RIG_ITEM")
    if item and not (item.isascii() and item.replace("-", "").isalnum()):
        raise ValueError("RIG_ITEM is not a row's id")
    only = f',"item":"{item}"' if item else ""
    return f'{{"event":"{event}"{only}}}'.encode()


def ask(transport: Transport, request: bytes, patience: float = 0) -> bytes:
    status, reply = transport.post("route.hook", request, patience)
    if status != 200:
        raise ValueError(reply.decode())
    return reply
