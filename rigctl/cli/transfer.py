"""`rigctl export` and `rigctl import`."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import IO
from urllib.parse import quote

import click
from msgspec import json
lazy import webencodings
lazy from rich.progress import Progress

from rigctl.cli.commands import Cli, handwritten
from rigctl.cli.progress import new_bar
from rigctl.errors import Invalid, RigError, invalid
lazy from rigctl.saving import saved
lazy from rigctl.streams import download, upload

PIECE = 1 << 20
PATIENCE = 24 * 3600  # seconds; a large store takes a while, and Ctrl-C undoes an import


@contextmanager
def _progress() -> Iterator[Progress]:
    shown = sys.stderr.isatty()
    bar = new_bar()
    with bar if shown else nullcontext():
        yield bar


@handwritten(
    "export",
    click.Argument(["file"], default="-"),
    click.Option(["--force"], is_flag=True, help="Replace FILE if it exists."),
)
def export(cli: Cli, file: str, force: bool) -> None:
    """Write the whole store as JSON Lines. It goes to FILE, or else to standard output.

    It is one consistent snapshot, with all history and artifacts, and work goes on meanwhile.
    Only a person or an admin token may export.
    """
    export_to(cli, file, force)


def export_to(cli: Cli, path: str, force: bool = False) -> None:
    if path == "-" and sys.stdout.isatty():
        raise invalid("an export is not for a terminal", "rigctl export store.jsonl")
    target = _standard_output() if path == "-" else saved(path, force=force)
    rows, size = 0, 0
    with target as file, _progress() as bar:
        task = bar.add_task("Exporting", total=None)
        for piece in download(cli.transport, "/v1/export", patience=PATIENCE):
            if not size:
                rows = json.decode(piece.partition(b"\n")[0])["rows"]
            size += file.write(piece)
            bar.update(task, total=rows, advance=piece.count(b"\n"))
    if path != "-":
        exported = {"path": os.path.abspath(path), "rows": rows, "bytes": size}
        cli.report({"exported": exported}, f"Exported {rows:,} records to {path}.")


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise invalid(f"cannot write the export: {error.strerror}") from None


@handwritten("import", click.Argument(["file"]))
def import_(cli: Cli, file: str) -> None:
    """Fill an empty store from an export. FILE may be `-`, for standard input.

    All of it is stored, or none. Only a person or an admin token may import.
    """
    import_from(cli, file)


def import_from(cli: Cli, path: str) -> None:
    name = "standard input" if path == "-" else path
    with (
        _readable(name),
        open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file,
        _progress() as bar,
        _following_import(cli, bar),
    ):
        url = f"/v1/import?name={quote(name, errors='replace')}"
        body = upload(cli.transport, url, _pieces(file, name, bar), patience=PATIENCE)
    imported = json.decode(body)
    line = "Imported {rows:,} records, with {events:,} events up to {head}.".format_map(imported)
    cli.report({"imported": imported}, line)


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise invalid(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        hint = "if it is compressed: gzip -dc FILE | rigctl import -; if a backup: rigctl restore"
        raise Invalid("bad_export", f"{name} is damaged, or is not text", hint) from None


def _pieces(file: IO[bytes], name: str, bar: Progress) -> Iterator[bytes]:
    task = bar.add_task("Sending", total=os.fstat(file.fileno()).st_size or None)
    with _readable(name):
        texts, _ = webencodings.iter_decode(iter(partial(file.read, PIECE), b""), "utf-8", "strict")
        for text in texts:
            piece = text.encode()
            bar.advance(task, len(piece))
            yield piece


@contextmanager
def _following_import(cli: Cli, bar: Progress) -> Iterator[None]:
    """Show how far the daemon has come with what it was sent."""
    transport, finished = cli.transport, threading.Event()
    task = bar.add_task("", visible=False)

    def follow() -> None:
        while bar.live.is_started and not finished.wait(0.3):
            with suppress(RigError):
                for now in json.decode(b"".join(download(transport, "/v1/import")))["imports"]:
                    done, total = now["done"], now["total"]
                    bar.update(
                        task, description=now["step"], completed=done, total=total, visible=True
                    )

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
