"""`rigctl queue fanout`, `tree` and `process`."""

from pathlib import Path
from typing import Any

import click
from msgspec import json

from rigctl.api.base import Page
from rigctl.api.fanout import Fanout, FanoutApi, Relative
from rigctl.cli import text
from rigctl.cli import work as work  # it declares `queue process`
from rigctl.cli.commands import Cli, runs, shows
from rigctl.errors import RigError
lazy from rigctl.fanout import Result, Shortfall, read_manifest, submit
lazy from rigctl.saving import saved

UNFINISHED = "the fan-out did not finish; run it again, which makes no twins"
DEEPEST_INDENT = 12


@runs(
    FanoutApi.fanout,
    click.Option(["--manifest"], type=click.Path(readable=False), required=True, metavar="FILE",
                 help="The children, as JSON; - reads standard input."),
    click.Option(["--result-file"], type=click.Path(readable=False), metavar="FILE",
                 help="Also write the result here, as JSON, however it ends."),
)  # fmt: skip
def fanout(cli: Cli, fields: dict[str, Any], manifest: str, result_file: str | None) -> None:
    if result_file and Path(result_file).resolve() == Path(manifest).resolve():
        raise click.UsageError("--result-file would overwrite the manifest")
    # An earlier run's success must not outlive a run that is killed.
    _save(result_file, Result(errors=[Shortfall(None, "unfinished", UNFINISHED)]))
    try:
        scope, items = read_manifest(manifest)
        fields.setdefault("scope", scope)
        result = submit(cli.call, Fanout(items=items, **fields))
    except RigError as error:
        _save(result_file, Result(errors=[Shortfall(None, error.code, error.message)]))
        raise
    _show(cli, result)
    _save(result_file, result)
    if result.errors:
        raise click.exceptions.Exit(1)


def _save(path: str | None, result: Result) -> None:
    if path:
        with saved(path, force=True) as file:
            file.write(json.format(json.encode(result)) + b"\n")


def _show(cli: Cli, result: Result) -> None:
    if cli.json:
        text.say_json(json.encode(result))
        return
    if cli.quiet:
        for id in filter(None, (child.id for child in result.queued)):
            text.say(id)
    else:
        new = sum(child.created for child in result.queued)
        counts = f"{new} new, {len(result.queued) - new} there already"
        done = f"Submitted {result.submitted}, verified {result.verified}"
        text.say(f"{'Dry run, so nothing was opened' if result.dry_run else done}: {counts}")
        if result.queued:
            rows = ((c.id, "new" if c.created else "existing", c.ref) for c in result.queued)
            text.table(("id", "row", "ref"), rows, "")
    for error in result.errors:
        text.warn(text.one_line(f"rigctl: child {error.ref!r}: {error.message} ({error.code})"))


@shows(FanoutApi.tree)
def show_tree(reply: Page[Relative]) -> None:
    refs = {row.id: row.ref for row in reply.items}
    for row in reply.items:
        name = f" [{text.one_line(row.ref, 40)}]" if row.ref else ""
        line = f"{text.short(row.id)}{name} {row.state} {row.holder or row.destination}"
        if row.after:
            line += " after " + text.one_line(
                ", ".join(refs.get(id) or text.short(id) for id in row.after), 80
            )
        if row.blocked_on:
            line += f" on {text.one_line(text.short(row.blocked_on), 40)}"
        if row.successor:
            line += f" -> {text.short(row.successor)}"
        text.say(f"{'  ' * min(row.depth, DEEPEST_INDENT)}{line}: {text.one_line(row.summary, 80)}")
    if not reply.items:
        text.say("No rows.")
