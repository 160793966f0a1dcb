"""How audits are run and shown."""

import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import click

from rigctl import session
from rigctl.api.audit import (
    AuditApi,
    ChainHead,
    GetHead,
    GetProgress,
    Rebuild,
    Redact,
    Verified,
    Verify,
)
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.progress import new_bar
from rigctl.cli.text import one_line, say, short
from rigctl.errors import Conflict, RigError
from rigctl.transport import Transport


@contextmanager
def progress_bar(cli: Cli) -> Iterator[None]:
    """On a terminal, show how far an audit has come once it has taken a moment."""
    finished = threading.Event()
    transport = Transport(cli.transport.endpoint, cli.transport.headers)

    def watch() -> None:
        if not sys.stderr.isatty() or finished.wait(0.5):
            return
        bar = new_bar()
        with bar, closing(transport), suppress(RigError):
            task = bar.add_task("")
            while not finished.wait(0.2):
                now = session.call(transport, AuditApi.progress, GetProgress())
                bar.update(task, description=now.step or "", completed=now.done, total=now.total)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'' if count == 1 else 's'}"


@runs(AuditApi.verify)
def verify(cli: Cli, fields: dict[str, Any]) -> None:
    with progress_bar(cli):
        reply = cli.call(AuditApi.verify, Verify(**fields))
    cli.show(AuditApi.verify, reply)
    if not reply.ok:
        raise click.exceptions.Exit(Conflict.exit_code)


@shows(AuditApi.verify)
def show_verified(reply: Verified) -> None:
    if reply.ok:
        seen = [counted(reply.events, "event"), counted(reply.records, "record")]
        seen += [counted(reply.artifacts, "artifact")] * bool(reply.artifacts)
        seen += [counted(reply.redactions, "redaction")] * bool(reply.redactions)
        say(f"Verified: {', '.join(seen)}. Head {reply.head}")
        return
    for problem in reply.problems:
        say(one_line(problem.message))
    only_state = all(problem.area == "state" for problem in reply.problems)
    remedy = "rigctl audit rebuild" if only_state else "rigctl restore BACKUP"
    say(f"Failed: {counted(reply.problem_count, 'problem')}. To repair the store: {remedy}")


@runs(AuditApi.head)
def head(cli: Cli, fields: dict[str, Any]) -> None:
    cli.quiet = False  # the digest is all that it prints
    cli.run(AuditApi.head, GetHead(**fields))


@shows(AuditApi.head)
def show_head(reply: ChainHead) -> None:
    say(reply.digest)


@runs(AuditApi.rebuild)
def rebuild(cli: Cli, fields: dict[str, Any]) -> None:
    request = Rebuild(**fields)
    with progress_bar(cli):
        reply = cli.call(AuditApi.rebuild, request)
    did = "Would restore" if request.dry_run else "Restored"
    lines = [one_line(problem.message) for problem in reply.problems]
    cli.report(reply, "\n".join([*lines, f"{did} {counted(reply.restored, 'record')}."]))


@runs(AuditApi.redact)
def redact(cli: Cli, fields: dict[str, Any]) -> None:
    request = Redact(**fields)
    reply = cli.call(AuditApi.redact, request)
    did, deleted = ("Would redact", "Would delete") if request.dry_run else ("Redacted", "Deleted")
    lines = [f"{did} {', '.join(map(short, reply.records))}."]
    if not reply.records:
        lines = [f"{reply.id} has no text left to redact."]
    lines += [f"{deleted} {path}, an old copy of the store." for path in reply.deleted_files]
    lines += [f"It may still be in {path}, an old copy of the store." for path in reply.old_copies]
    if reply.old_copies:
        lines.append("If you do not need old copies, repeat this with --delete-copies.")
    if reply.also_in:
        lines.append(f"The same text or file is also in {', '.join(map(short, reply.also_in))}.")
    cli.report(reply, "\n".join(filter(None, [*lines, reply.unreached])))
