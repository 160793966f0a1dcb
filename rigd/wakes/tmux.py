"""Nudging an agent through its tmux pane, and through no other.

tmux reports success for keys that went nowhere, reuses pane ids, and as of 3.3a crashes on a
paste into a dead pane. So every write is checked first, and guarded again inside tmux.
"""

import asyncio
import os
import re
import socket

from msgspec import Struct

from rigd.model.route import Pane
from rigd.wakes.senders import SendFailed, run

# A race remains, so the line is fixed, and a shell takes it for the command that does nothing.
LINE = ": rigd has new notices for this seat, which rigctl brief will show"
BEFORE_ENTER = 0.3  # seconds; clients take an Enter that comes sooner as part of the paste
SHELLS = frozenset(
    {"sh", "ash", "bash", "dash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "nu", "pwsh"}
)
UNFIT = "#{pane_dead}#{pane_in_mode}#{pane_input_off}#{pane_synchronized}"
FACTS = "#{pid}:#{start_time} #{pane_id} #{pane_pid} #{pane_tty} #{pane_dead}"


class Gone(SendFailed):
    """The pane will never hold this agent again."""


class Process(Struct):
    pid: int
    in_foreground: bool
    start: str
    is_shell: bool


async def _tmux(path: str, *arguments: str, stdin: bytes = b"") -> str:
    _, output = await run(["tmux", "-S", path, *arguments], stdin, capture=True)
    return output.strip()


async def _look(path: str, pane: str) -> tuple[str, int, list[Process]]:
    """A live pane's server, its first process, and all the processes on its terminal."""
    facts = (await _tmux(path, "display-message", "-p", "-t", pane, FACTS)).split()
    if len(facts) != 5 or facts[1] != pane or facts[4] != "0":
        raise Gone(f"there is no live pane {pane} on the tmux server at {path}")
    columns = [f"-o{name}=" for name in ("pid", "pgid", "tpgid", "lstart", "comm")]
    plain = {"LC_ALL": "C", "TZ": "UTC"}
    _, listing = await run(["ps", "-t", facts[3], *columns], environment=plain, capture=True)
    processes = []
    for line in listing.splitlines():
        pid, group, foreground, *start, name = line.split(None, 8)
        is_shell = os.path.basename(name).lstrip("-") in SHELLS
        processes.append(Process(int(pid), group == foreground, " ".join(start), is_shell))
    return facts[0], int(facts[2]), processes


def _require_agent_in_front(pane: str, agent: Process, processes: list[Process]) -> None:
    if not agent.in_foreground:
        raise SendFailed(f"the agent is not in the foreground of pane {pane}")
    if all(process.is_shell for process in processes if process.in_foreground):
        raise SendFailed(f"pane {pane} is running a shell, not an agent")


async def identify(seat: str, path: str, pane: str, pid: int | None) -> Pane:
    """Note what a pane and its agent are now, to know them again."""
    if not re.fullmatch("%[0-9]+", pane):  # any other target may match by prefix
        raise SendFailed(f"{pane!r} is not a pane's id, such as %3")
    server, pane_pid, processes = await _look(path, pane)
    in_front = [process for process in processes if process.in_foreground]
    candidates = [p for p in in_front if (p.pid == pid if pid else not p.is_shell)]
    if not candidates:
        what = f"the process {pid}" if pid else "an agent, or any program but a shell,"
        raise SendFailed(f"{what} is not in the foreground of pane {pane}")
    agent = candidates[0]
    return Pane(seat, socket.gethostname(), path, server, pane, pane_pid, agent.pid, agent.start)


async def _guarded(pane: Pane, command: str) -> None:
    server, pane_pid, processes = await _look(pane.socket, pane.pane)
    same = [p for p in processes if (p.pid, p.start) == (pane.agent_pid, pane.agent_start)]
    if (server, pane_pid) != (pane.server, pane.pane_pid) or not same:
        raise Gone(f"the agent has left pane {pane.pane}")
    _require_agent_in_front(pane.pane, same[0], processes)
    fit = f"#{{==:{UNFIT} #{{pane_pid}},0000 {pane.pane_pid}}}"
    branches = f"{command} ; display-message -p done", "display-message -p refused"
    if await _tmux(pane.socket, "if-shell", "-F", "-t", pane.pane, fit, *branches) != "done":
        raise SendFailed(f"pane {pane.pane} is in a mode, synchronized or has its input off")


async def nudge(pane: Pane) -> None:
    buffer = f"rigd-{os.urandom(6).hex()}"
    await _tmux(pane.socket, "load-buffer", "-b", buffer, "-", stdin=LINE.encode())
    try:
        await _guarded(pane, f"paste-buffer -p -d -b {buffer} -t {pane.pane}")
    except SendFailed:
        await _tmux(pane.socket, "delete-buffer", "-b", buffer)
        raise
    await asyncio.sleep(BEFORE_ENTER)
    await _guarded(pane, f"send-keys -t {pane.pane} Enter")
