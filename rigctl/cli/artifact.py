"""The commands that move files to and from a row."""

import os
import sys
from typing import Any

import click

from rigctl.api.artifact import ArtifactApi, Get, Put, Stored
from rigctl.api.base import Page, fields_of
from rigctl.api.execution import Artifact
from rigctl.cli import options
from rigctl.cli.commands import Cli, handwritten, shows
from rigctl.cli.evidence import exit_unless_met
from rigctl.cli.execution import describe_artifact, show_standing, spell_size
from rigctl.cli.text import say, table
from rigctl.errors import invalid
lazy from rigctl import artifacts, saving

PUT = [field for field in fields_of(Put) if field.name not in ("content", "digest")]
GET = [field for field in fields_of(Get) if field.name != "inline"]


def _parameters(fields: list[Any]) -> list[click.Parameter]:
    return [p for f in fields for p in options.parameters(f, required=f.positional)]


@handwritten(
    "artifact.put", *_parameters(PUT), click.Argument(["file"], type=click.Path(allow_dash=True))
)
def put(cli: Cli, file: str, **typed: Any) -> None:
    """Put FILE on a row, and run the checks that its name requires.

    FILE may be - for standard input. --name defaults to the file's own name, and --directory to
    the current one.
    """
    if file == "-" and (typed["name"] is None or typed["note_file"] == "-"):
        raise click.UsageError("from standard input, give --name, and no --note-file -")
    fields = {"name": os.path.basename(file), "directory": os.curdir}
    stored = artifacts.put(
        cli.transport, path=file, **fields | options.values(PUT, typed, ("name",))
    )
    cli.show(ArtifactApi.put, stored)
    if stored.requirement and stored.requirement.state != "awaiting-verdict":
        exit_unless_met([stored.requirement])


@shows(ArtifactApi.put)
def show_stored(reply: Stored) -> None:
    say(f"Stored {describe_artifact(reply.artifact)}")
    if reply.requirement:
        show_standing(reply.requirement)


@handwritten(
    "artifact.get",
    *_parameters(GET),
    click.Option(["-o", "--output"], type=click.Path(allow_dash=True), help="The file to write."),
    click.Option(["--force"], is_flag=True, help="Replace that file if it exists."),
)
def get(cli: Cli, output: str | None, force: bool, **typed: Any) -> None:
    """Write a row's artifact to standard output, or to a file."""
    request = Get(**options.values(GET, typed, ()))
    to_file = output not in (None, "-")
    request.inline = cli.json and not to_file
    fetched = cli.call(ArtifactApi.get, request)
    artifact = fetched.artifact
    if request.inline:
        cli.report(fetched, "")
    elif to_file:
        with saving.saved(str(output), force=force) as file:
            file.writelines(artifacts.read(cli.transport, artifact))
        cli.report(fetched, f"Saved {describe_artifact(artifact)} as {output}")
    elif sys.stdout.isatty():
        _show_as_text(b"".join(artifacts.read(cli.transport, artifact)), artifact)
    else:
        sys.stdout.buffer.writelines(artifacts.read(cli.transport, artifact))


def _show_as_text(content: bytes, artifact: Artifact) -> None:
    """Raw bytes could drive the terminal."""
    try:
        say(content.decode("utf-8-sig").removesuffix("\n"))
    except UnicodeDecodeError:
        raise invalid(f"{artifact.name} is not UTF-8 text", "add --output FILE") from None


@shows(ArtifactApi.list)
def show_artifacts(reply: Page[Artifact]) -> None:
    table(
        ("name", "size", "sha256", "attempt", "by", "put"),
        (
            (
                *(a.name, "redacted" if a.redacted else spell_size(a.size), a.digest[:12]),
                *(a.attempt or None, a.seat, a.created_at),
            )
            for a in reply.items
        ),
        "No artifacts.",
    )
