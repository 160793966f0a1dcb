"""What each agent client needs in its settings, and where it keeps them."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from msgspec import Struct

from rigctl.errors import NotFound

WEEK = 7 * 86_400
# Codex passes an MCP server only what is named. The server may also start the daemon.
PASSED_ON = (
    *("RIG_SEAT", "RIG_WORKER", "RIG_ITEM", "RIG_HOME", "RIG_AUTOSTART", "RIG_TIMEOUT"),
    *("RIG_URL", "RIG_TOKEN", "RIG_TOKEN_FILE", "RIG_CA_FILE", "RIG_DATABASE_URL", "RIG_DESKTOP"),
    *("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
)


class AgentClient(Struct):
    hooks_file: Path
    hooks: dict[str, dict[str, Any]]  # a group of handlers for each of its events
    server_file: Path
    server: dict[str, Any]
    skill_file: Path
    advice: str


def _program(name: str) -> str:
    """By its whole path, as a client's PATH is often not the shell's."""
    beside_this = os.path.dirname(os.path.abspath(sys.argv[0]))
    found = shutil.which(name, path=os.pathsep.join([beside_this, sysconfig.get_path("scripts")]))
    if found is None:
        raise NotFound("not_found", f"{name} is not installed beside rigctl", "reinstall rigd")
    return found


def _handler(event: str, timeout: int, suffix: str = "") -> dict[str, Any]:
    command = f"{shlex.quote(_program('rig-hook'))} {event}{suffix}"
    return {"type": "command", "command": command, "timeout": timeout}


def _hooks(names: tuple[str, ...], unit: int = 1, suffix: str = "") -> dict[str, dict[str, Any]]:
    seconds = {"start": 30, "prompt": 10, "tool": 10, "stop": 10}
    return {
        name: {"hooks": [_handler(event, timeout * unit, suffix)]}
        for name, (event, timeout) in zip(names, seconds.items(), strict=True)
    }


def _server() -> dict[str, Any]:
    return {"command": _program("rigctl"), "args": ["mcp"]}


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


USUAL_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")


def claude(project: Path | None) -> AgentClient:
    hooks = _hooks(USUAL_EVENTS)
    hooks["Stop"]["hooks"].append(_handler("idle", WEEK) | {"asyncRewake": True})
    advice = "rigctl seat run NAME@RIG -- claude"
    if project:  # the paths are this machine's, so the hooks go in the file that is not shared
        folder = project / ".claude"
        files = folder / "settings.local.json", project / ".mcp.json"
        advice += ", then approve the rig server"
    else:
        folder = _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
        files = folder / "settings.json", _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    return AgentClient(files[0], hooks, files[1], _server(), folder / "skills/rig/SKILL.md", advice)


def codex(project: Path | None) -> AgentClient:
    folder = project / ".codex" if project else _folder("CODEX_HOME", Path.home() / ".codex")
    return AgentClient(
        folder / "hooks.json",
        _hooks(USUAL_EVENTS),
        folder / "config.toml",
        _server() | {"env_vars": list(PASSED_ON), "tool_timeout_sec": 600},
        (project or Path.home()) / ".agents/skills/rig/SKILL.md",
        # Any -c gives a session its own app-server. A shared one has another terminal's seat.
        "rigctl seat run NAME@RIG -- codex -c mcp_servers.rig.enabled=true, "
        "then trust the hooks in /hooks",
    )


def gemini(project: Path | None) -> AgentClient:
    folder = (project or _folder("GEMINI_CLI_HOME", Path.home())) / ".gemini"
    # It takes the 127 of a missing program for a denial, and counts timeouts in milliseconds.
    never_denies = " || true"
    hooks = _hooks(("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent"), 1000, never_denies)
    # The `auto` trigger also fires when nothing is compressed.
    compact = _handler("compact", 10_000, never_denies)
    hooks["PreCompress"] = {"matcher": "manual", "hooks": [compact]}
    server = _server()
    # It drops variables named like tokens unless they are listed, and an empty token is fatal.
    if tokens := [name for name in ("RIG_TOKEN", "RIG_TOKEN_FILE") if name in os.environ]:
        server["env"] = {name: f"${name}" for name in tokens}
    settings, skill = folder / "settings.json", folder / "skills/rig/SKILL.md"
    return AgentClient(
        settings, hooks, settings, server, skill, "rigctl seat run NAME@RIG -- gemini"
    )


CLIENTS = {"claude": claude, "codex": codex, "gemini": gemini}
