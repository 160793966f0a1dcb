"""The part of a hook that has something to say. A notice is confirmed only once it is printed."""

import json
import os
import select
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

from rigctl.agents.hook import ask
from rigctl.cli.text import clean
from rigctl.errors import RigError, Unavailable
from rigctl.transport import Transport

# Claude Code's and Codex's names, for input that does not give its own.
EVENT_NAMES = {"start": "SessionStart", "prompt": "UserPromptSubmit", "tool": "PostToolUse"}
WAKE = 2  # with `asyncRewake`, this exit code starts a turn in an idle Claude Code
FOR_EVER = 1e8
RECONNECT_AFTER = 2


def speak(transport: Transport, event: str, request: bytes, reply: bytes, given: bytes) -> None:
    about = json.loads(given.decode(errors="replace").strip() or "{}")
    if about.get("agent_id"):  # a subagent, whose context the agent itself never sees
        return
    said = json.loads(reply)
    if path := said.get("look_for"):
        again = json.loads(request) | {"looked": {path: os.path.lexists(path)}}
        said = json.loads(ask(transport, json.dumps(again).encode()))
    if "text" not in said:
        return
    text = clean(said["text"])
    output: dict[str, Any] = {"decision": "block", "reason": text}  # Codex allows no other keys
    if event != "stop":
        name = about.get("hook_event_name") or EVENT_NAMES[event]
        output = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    _tell(transport, sys.stdout.buffer, json.dumps(output), said)


def _tell(transport: Transport, stream: BinaryIO, line: str, said: dict[str, Any]) -> None:
    stream.write(line.encode() + b"\n")
    stream.flush()
    if ids := said.get("notices"):
        with suppress(RigError):  # they are then told again, which is the safe side
            transport.post("notice.confirm", json.dumps({"ids": ids}).encode())


def _client_is_gone() -> bool:
    pid = os.environ.get("CLAUDE_PID", "")
    try:
        if pid.isdecimal():
            os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _end_with_the_client() -> None:
    """A waiter that outlived its session would use up the next session's notices."""
    watch = select.poll()
    watch.register(sys.stderr, 0)  # that its reader has gone is always reported
    while not (watch.poll(60_000) or _client_is_gone()):
        pass
    os._exit(0)


def wake_when_needed(transport: Transport, request: bytes) -> int:
    threading.Thread(target=_end_with_the_client, daemon=True).start()
    reached = False
    while True:
        try:
            said = json.loads(ask(transport, request, FOR_EVER))
            break
        except Unavailable as error:
            # No stop will come to start another waiter, so this one sits out a restart.
            reached = reached or error.code == "reply_lost"
            if not reached:
                raise
            time.sleep(RECONNECT_AFTER)
    if "text" not in said or _client_is_gone():
        return 0
    _tell(transport, sys.stderr.buffer, clean(said["text"]), said)
    return WAKE
