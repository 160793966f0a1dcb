"""A run of `rigctl work` or `queue process`, from its options to its summary and exit code."""

import os
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from rigctl import money
from rigctl.api.item import Item
from rigctl.api.pool import REMEDIES, Crew, Enlist, LookAhead, Pool, PoolApi, Status
from rigctl.api.queue import Claim, QueueApi, Show
from rigctl.cli import text
from rigctl.cli.commands import Cli
from rigctl.cli.pool import progress
from rigctl.durations import milliseconds, spell
from rigctl.errors import NotFound, invalid
from rigctl.work import display
from rigctl.work.drain import Drain, Tally
from rigctl.work.worker import Plan

KINDS = ("done", "failed", "retried", "moved", "lost", "released")


class Summary(Struct):
    """The counts up to `released` are of this runner's runs. `left` rows are still open."""

    done: int
    failed: int
    retried: int
    moved: int
    lost: int
    released: int
    spent_usd: float
    seconds: float
    interrupted: bool
    left: int = 0
    stranded: int = 0
    pool: Pool | None = None
    item: Item | None = None


def run(
    cli: Cli,
    command: tuple[str, ...],
    timeout: str | None,
    lease: str | None,
    logs: str | None,
    rig: str | None,
    source: str = "",
    jobs: int = 1,
    follow: bool = False,
    id: str | None = None,
    takeover: bool = False,
) -> None:
    """Work on the one row `id`, or else on all those of `source`."""
    started = time.monotonic()
    seconds = None if timeout is None else milliseconds(timeout, "--timeout") / 1000
    if shutil.which(command[0]) is None:
        hint = "for pipes or variables, use: -- sh -c '…'" if " " in command[0] else None
        raise NotFound("not_found", f"cannot run {command[0]}: there is no such program", hint)
    if id is not None:
        source = cli.call(QueueApi.show, Show(id)).item.destination
    crew = cli.call(PoolApi.enlist, Enlist(source, rig=rig))
    os.environ["RIG_SEAT"] = crew.seat  # a person's powers stay with the person
    name = cli.worker or os.environ.get("RIG_WORKER") or "work"
    plan = Plan(crew, command, name[:100], seconds, _log_folder(logs), threading.Event())
    claim = Claim(id, from_=crew.source if id is None else None, lease=lease, takeover=takeover)
    shown = _display(cli, crew)
    drain = Drain(plan, claim, shown, follow=follow)
    with shown.showing():
        drain.run(jobs)

    tally = drain.tally
    runs: dict[str, Any] = {kind: tally.runs[kind] for kind in KINDS}
    summary = Summary(
        **runs,
        spent_usd=money.dollars(tally.nanos),
        seconds=round(time.monotonic() - started, 3),
        interrupted=tally.signal is not None,
        item=tally.last.item if id and tally.last else None,
    )
    if id is None:
        ahead = cli.call(PoolApi.look_ahead, LookAhead(crew.source))
        summary.left, summary.stranded, summary.pool = (
            ahead.open,
            ahead.stranded,
            _status(cli, crew),
        )
    cli.report(summary, "\n".join(_words(summary, crew)))
    if cli.quiet and not cli.json:  # ids and exit 0 alone would read as a pool that has drained
        for line in _why_stopped(summary):
            text.warn(line)
    raise click.exceptions.Exit(_exit_code(summary, tally))


def _log_folder(path: str | None) -> Path | None:
    if path is None:
        return None
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise invalid(f"--logs: cannot make {path}: {error.strerror}") from None
    if not os.access(path, os.W_OK):
        raise invalid(f"--logs: cannot write to {path}")
    return Path(path)


def _status(cli: Cli, crew: Crew) -> Pool | None:
    return cli.call(PoolApi.status, Status(crew.source)).pool if crew.pool else None


def _display(cli: Cli, crew: Crew) -> display.Display:
    if cli.json:
        return display.Display()
    if cli.quiet:
        return display.Ids()
    if sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        return display.Live(crew.source, lambda: _status(cli, crew))
    return display.Lines()


def _why_stopped(summary: Summary) -> list[str]:
    pool = summary.pool
    if not (pool and pool.paused_for and summary.left):
        return []
    return [
        f"Stopped with {summary.left} left to do: {pool.detail}.",
        f"To go on: {REMEDIES[pool.paused_for].format(pool=pool.name)}",
    ]


def _words(summary: Summary, crew: Crew) -> list[str]:
    counts = [f"{count} {kind}" for kind in KINDS if (count := getattr(summary, kind))]
    cost = f", {money.spell(summary.spent_usd)}" if summary.spent_usd else ""
    how = "Interrupted after" if summary.interrupted else "Ran for"
    lines = [f"{how} {spell(summary.seconds * 1000)}: {', '.join(counts) or 'no rows'}{cost}."]
    if pool := summary.pool:
        lines.append(f"{pool.name}: {progress(pool)}")
        lines += _why_stopped(summary)
        if pool.unacknowledged:
            lines.append(f"To try the failed rows again: rigctl pool requeue {pool.name}")
    if summary.stranded:
        lines.append(f"Behind a failed dependency: {summary.stranded}. See: rigctl view show stuck")
    elif summary.left and not (pool and pool.paused):
        lines.append(
            f"Still open: {summary.left}. See: rigctl queue list --destination {crew.source}"
        )
    return lines


def _exit_code(summary: Summary, tally: Tally) -> int:
    if tally.signal:
        return 128 + tally.signal
    if summary.item:
        return 0 if summary.done or summary.moved else 1
    pool = summary.pool
    in_trouble = pool and (pool.unacknowledged or (pool.paused_for == "no-cost" and summary.left))
    return 1 if summary.failed or summary.stranded or in_trouble else 0
