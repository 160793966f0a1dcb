"""Commands, built from operations. Modules add how a reply is shown, or how a command runs."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import click
from msgspec import json

from rigctl import session, wire
from rigctl.api.base import AnyOp, Op, Request, fields_of
from rigctl.cli import options, text
from rigctl.transport import Endpoint, Transport

Show = Callable[[Any], None]
Run = Callable[..., None]


class Cli:
    """One run of `rigctl`: who is calling, and how output is wanted."""

    def __init__(self) -> None:
        self.json = self.quiet = False
        self.seat: str | None = None
        self.worker: str | None = None

    def take_common(self, typed: dict[str, Any]) -> None:
        """The common options may stand before the command, or after it."""
        for name in ("json", "quiet", "seat", "worker"):
            value = typed.pop(f"common_{name}")
            if value is not None and value is not False:
                setattr(self, name, value)

    @cached_property
    def transport(self) -> Transport:
        terminal = os.ttyname(0) if os.isatty(0) else None
        return Transport(Endpoint(), wire.identity_headers(self.seat, self.worker, terminal))

    def call[Reply](self, op: Op[..., Reply], request: Request) -> Reply:
        return session.call(self.transport, op, request)

    def run[Reply](self, op: Op[..., Reply], request: Request) -> Reply:
        """Call an operation and print its reply."""
        body = session.call_raw(self.transport, op, request)
        reply = session.decode(op, 200, body)
        self.show(op, reply, body)
        return reply

    def show(self, op: AnyOp, reply: Any, body: bytes | None = None) -> None:
        if self.json:
            text.say_json(body or json.encode(reply))
        elif self.quiet:
            for id in _ids(reply):
                text.say(str(id))
        else:
            SHOWS[op.name](reply)
        if getattr(reply, "truncated", False) and not self.json:
            cursor = getattr(reply, "next_cursor", None)
            more = f"add --cursor {cursor}, or raise --limit" if cursor else "raise --limit"
            (text.warn if self.quiet else text.say)(f"There is more: {more}.")
        sys.stdout.flush()

    def report(self, reply: object, line: str) -> None:
        """Print the outcome of a command that is not an operation."""
        if self.json:
            text.say_json(json.encode(reply))
        elif not self.quiet:
            text.say(line)


def _ids(reply: Any) -> list[Any]:
    """The ids of what a reply lists, or else of the last thing in it that has one."""
    parts = getattr(reply, "items", None) or getattr(reply, "rows", None)
    single = parts is None
    if parts is None:
        parts = [getattr(reply, name) for name in reply.__struct_fields__]
    ids = [
        part.get("id", next(iter(part.values()), None))
        if isinstance(part, dict)
        else getattr(part, "id", None) or getattr(part, "name", None)
        for part in parts
    ]
    ids = [id for id in ids if id is not None]
    return ids[-1:] if single else ids


SHOWS: dict[str, Show] = {}
RUNS: dict[str, tuple[Run, Sequence[click.Parameter], tuple[str, ...]]] = {}
HANDWRITTEN: dict[str, click.Command] = {}


def shows(*ops: AnyOp) -> Callable[[Show], Show]:
    """Make a function the way that these operations' replies are printed as text."""

    def register(show: Show) -> Show:
        SHOWS.update((op.name, show) for op in ops)
        return show

    return register


def runs(
    op: AnyOp, *extra: click.Parameter, optional: tuple[str, ...] = ()
) -> Callable[[Run], Run]:
    """Run an operation's command by `function(cli, fields, **extra)` instead of one plain call.

    `optional` names required fields that the function can do without.
    """

    def register(run: Run) -> Run:
        RUNS[op.name] = run, extra, optional
        return run

    return register


def common_options() -> list[click.Parameter]:
    return [
        click.Option(["common_seat", "--as"], metavar="SEAT", help="Act as this seat."),
        click.Option(
            ["common_worker", "--worker"], metavar="NAME", help="Which of the seat's processes."
        ),
        click.Option(["common_json", "--json"], is_flag=True, help="Print one JSON object."),
        click.Option(["common_quiet", "-q", "--quiet"], is_flag=True, help="Print ids alone."),
    ]


def _command(
    name: str, help: str | None, params: list[click.Parameter], run: Run, **settings: Any
) -> click.Command:
    def callback(**typed: Any) -> None:
        cli = click.get_current_context().ensure_object(Cli)
        cli.take_common(typed)
        run(cli, **typed)

    return click.Command(
        name,
        settings,
        callback,
        [*params, *common_options()],
        help,
        short_help=_first_sentence(help),
    )


def _first_sentence(help: str | None) -> str:
    return " ".join((help or "").split()).partition(". ")[0].rstrip(".") + "."


def handwritten(path: str, *params: click.Parameter, **settings: Any) -> Callable[[Run], Run]:
    """Make `function(cli, **params)` the command at a path such as `seat.run`, or `demo`."""

    def register(run: Run) -> Run:
        name = path.rpartition(".")[2]
        HANDWRITTEN[path] = _command(name, run.__doc__, list(params), run, **settings)
        return run

    return register


def command_for(op: AnyOp) -> click.Command:
    fields = [field for field in fields_of(op.request) if not field.internal]
    custom, extra, optional = RUNS.get(op.name, (None, (), ()))

    def run(cli: Cli, **typed: Any) -> None:
        given = options.values(fields, typed, optional)
        if custom:
            custom(cli, given, **typed)
        else:
            cli.run(op, op.request(**given))

    params = [
        param
        for field in fields
        for param in options.parameters(
            field, required=field.required and field.attribute not in optional
        )
    ]
    return _command(op.verb, op.help, [*params, *extra], run)
