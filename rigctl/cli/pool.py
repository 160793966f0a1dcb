"""`rigctl pool`."""

from collections.abc import Callable
from typing import Any

import click

from rigctl import money
from rigctl.api import limits
from rigctl.api.base import Page
from rigctl.api.pool import Add, Added, Budget, Init, Moved, Pool, PoolApi, PoolReply, Recorded
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.text import facts, one_line, say, table
from rigctl.durations import spell
lazy from rigctl import sources
lazy from rigctl.files import read_text

SOURCES = (
    click.Option(["--items"], type=click.Path(readable=False), metavar="FILE",
                 help="A JSON array or JSON Lines; - reads standard input."),
    click.Option(["--checkbox"], type=click.Path(readable=False), metavar="MD",
                 help="The unticked boxes of a Markdown task list."),
    click.Option(["--folder"], type=click.Path(readable=False), metavar="DIR",
                 help="The files of a folder and its subfolders, except hidden ones."),
    click.Option(["--glob"], metavar="PATTERN",
                 help="With --folder: only these files, as in '*.md' or '**/*.py'."),
    click.Option(["--source"], metavar="JSON", help="Any of these, or inline items, as JSON."),
    click.Option(["--source-file"], type=click.Path(readable=False),
                 help="Read --source from a file; - is stdin."),
)  # fmt: skip
CHOOSE = "one of --items, --checkbox, --folder and --source"


def _entries(glob: str | None, **given: str | None) -> list[Any] | None:
    readers: dict[str, Callable[[str], list[Any]]] = {
        "items": sources.from_file,
        "checkbox": sources.from_checklist,
        "folder": lambda path: sources.from_folder(path, glob),
        "source": sources.from_spec,
        "source_file": lambda path: sources.from_spec(read_text(path, "source", limits.REQUEST)),
    }
    chosen = [(kind, value) for kind, value in given.items() if value is not None]
    if len(chosen) > 1:
        raise click.UsageError(f"give only {CHOOSE}")
    if glob is not None and given["folder"] is None:
        raise click.UsageError("--glob goes with --folder")
    for kind, value in chosen:
        if not value:  # an unset shell variable must not mean the current folder
            raise click.UsageError(f"--{kind.replace('_', '-')} is empty")
        return readers[kind](value)
    return None


@runs(PoolApi.init, *SOURCES)
def init(cli: Cli, fields: dict[str, Any], **source: Any) -> None:
    cli.run(PoolApi.init, Init(items=_entries(**source), **fields))


@runs(PoolApi.add, *SOURCES)
def add(cli: Cli, fields: dict[str, Any], **source: Any) -> None:
    if (items := _entries(**source)) is None:
        raise click.UsageError(f"give {CHOOSE}")
    cli.run(PoolApi.add, Add(items=items, **fields))


def spend(pool: Pool | Budget) -> str:
    cap = "" if pool.max_usd is None else f" of {money.spell(pool.max_usd)}"
    return money.spell(pool.spent_usd) + cap


def progress(pool: Pool) -> str:
    """A pool's counts and spend, on one line."""
    text = f"{pool.pending} pending, {pool.claimed} claimed, {pool.done} done, {pool.failed} failed"
    rare = {"blocked": pool.blocked, "canceled": pool.canceled, "passed on": pool.passed_on}
    text += "".join(f", {count} {where}" for where, count in rare.items() if count)
    if pool.spent_usd or pool.max_usd is not None:
        text += f"; spent {spend(pool)}"
    if pool.uncosted:
        text += f"; runs of unknown cost: {pool.uncosted}"
    return text


def _state(pool: Pool) -> str:
    return progress(pool) + (f"; {pool.detail}" if pool.paused else "")


@shows(PoolApi.init, PoolApi.add)
def show_added(reply: Added) -> None:
    made = " created" if reply.created else ""
    counts = f"added {reply.added}, skipped {reply.skipped}"
    say(f"{reply.pool.name}{made}: {counts} ({_state(reply.pool)})")
    if reply.changed:
        ids = ", ".join(one_line(id, 60) for id in reply.changed[:5])
        more = ", …" if len(reply.changed) > 5 else ""
        say(f"These have changed since they were added, and their rows have not: {ids}{more}")


@shows(PoolApi.set, PoolApi.pause, PoolApi.resume)
def show_changed(reply: PoolReply) -> None:
    say(f"{reply.pool.name}: {_state(reply.pool)}")


@shows(PoolApi.status)
def show_status(reply: PoolReply) -> None:
    pool = reply.pool
    say(f"{pool.name}: {progress(pool)}")
    facts(
        [
            ("paused", pool.detail),
            ("ready now", pool.ready if pool.ready != pool.pending else None),
            ("behind a failure", pool.stranded or None),
            ("tokens", f"{pool.tokens:,}" if pool.tokens else None),
            ("owner", pool.owner),
            ("terms", f"lease {spell(pool.lease_seconds * 1000)}, retries {pool.max_retries}"),
            ("stop file", pool.stop_file),
            ("prompt", pool.prompt and one_line(pool.prompt, 200)),
        ]
    )


@shows(PoolApi.list)
def show_pools(reply: Page[Pool]) -> None:
    table(
        ("pool", "pending", "claimed", "blocked", "done", "failed", "spent", "paused"),
        (
            (p.name, p.pending, p.claimed, p.blocked, p.done, p.failed, spend(p), p.paused_for)
            for p in reply.items
        ),
        "No pools.",
    )


@shows(PoolApi.reclaim)
def show_reclaimed(reply: Moved) -> None:
    say(f"{reply.pool.name}: reclaimed {reply.count} ({_state(reply.pool)})")


@shows(PoolApi.requeue)
def show_requeued(reply: Moved) -> None:
    say(f"{reply.pool.name}: requeued {reply.count} ({_state(reply.pool)})")


@shows(PoolApi.budget_add)
def show_recorded(reply: Recorded) -> None:
    text = f"Recorded {money.spell(reply.usd)} and {reply.tokens:,} tokens"
    if pool := reply.pool:
        text += f"; {pool.name} has spent {spend(pool)}" + (", and is paused" * pool.paused)
    say(text)
