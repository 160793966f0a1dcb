"""`rigctl backup` and `rigctl restore`."""

import os

import click

from rigctl import process, streams
from rigctl.cli.commands import Cli, handwritten
from rigctl.cli.daemon import local_home
from rigctl.cli.text import warn
from rigctl.errors import Conflict, Invalid, invalid
from rigctl.saving import saved
lazy from rigctl.cli.transfer import export_to, import_from

SQLITE_MAGIC = b"SQLite format 3\0"
GZIP_MAGIC = b"\x1f\x8b"
PATIENCE = 3600  # the daemon copies the whole store before it sends any of it
FILE = click.Argument(["file"], type=click.Path(readable=False))


@handwritten("backup", FILE, click.Option(["--force"], is_flag=True, help="Replace FILE."))
def backup(cli: Cli, file: str, force: bool) -> None:
    """Save the whole store, artifacts included, while the daemon keeps serving.

    A SQLite store is saved as a SQLite file, and one on PostgreSQL as an export.
    """
    if file == "-":
        raise invalid("a backup goes to a file", "to stream the store: rigctl export")
    try:
        with saved(file, force=force) as target:
            target.writelines(streams.download(cli.transport, "/v1/backup", patience=PATIENCE))
            size = target.tell()
    except Conflict as refusal:
        if refusal.code != "not_sqlite":
            raise
        export_to(cli, file, force)
    else:
        path = os.path.abspath(file)
        cli.report({"path": path, "bytes": size}, f"Saved {path} ({size / 2**20:,.1f} MiB).")


@handwritten("restore", FILE)
def restore(cli: Cli, file: str) -> None:
    """Check a backup, then put it in the store's place. The old store is kept.

    It stops the daemon. An export is restored only into a store that is still empty.
    """
    try:
        with open(file, "rb") as source:
            start = source.read(len(SQLITE_MAGIC))
    except OSError as error:
        raise invalid(f"cannot read {file}: {error.strerror}") from None
    if start == SQLITE_MAGIC:
        done = process.ask_rigd(local_home("restore"), "restore", os.path.abspath(file))
        kept = f" The old store is kept as {done['old_store']}" if done["old_store"] else ""
        counts = f"{done['events']:,} events, {done['artifacts']:,} artifacts"
        cli.report(done, f"Checked and restored {file}: {counts}.{kept}")
        if done["doubtful_tokens"]:
            warn("Tokens that were revoked after this backup work again: see rigctl token list")
        if done["unredacted"]:
            names = ", ".join(done["unredacted"])
            warn(f"Redacted text is back. Run rigctl audit redact again on: {names}")
    elif b"{" in start and not start.startswith(GZIP_MAGIC):
        import_from(cli, file)
    else:
        hint = "nothing was changed; if it is compressed, unpack it first"
        raise Invalid("bad_backup", f"{file} is not a backup or an export", hint)
