"""Shell completion. click speaks to the shells; this tells it what each value may be."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import click
from click.shell_completion import CompletionItem, shell_complete

from rigctl.api import operations
from rigctl.api.base import fields_of
from rigctl.cli.commands import Cli, handwritten
from rigctl.cli.text import one_line, say, short
from rigctl.cli.tree import ALIASES
from rigctl.client import Client
from rigctl.errors import RigError

VARIABLE = "_RIGCTL_COMPLETE"
TIMEOUT = 1
MOST = 1000
# bash would otherwise take what follows the @ of a seat for a host's name.
BASH_PREAMBLE = "shopt -u hostcomplete"

# A source gives values, each with a few words about it.
Source = Callable[[Client], Iterable[tuple[str, str]]]


def seats(client: Client) -> list[tuple[str, str]]:
    return [(s.name, s.kind) for s in client.seat.list(all_rigs=True, limit=MOST).items]


def pools(client: Client) -> list[tuple[str, str]]:
    return [(name, kind) for name, kind in seats(client) if kind == "pool"]


def rigs(client: Client) -> list[tuple[str, str]]:
    return [(rig, "") for rig in sorted({name.partition("@")[2] for name, _ in seats(client)})]


def rows(client: Client) -> list[tuple[str, str]]:
    return [(row.id, f"{row.state}: {row.summary}") for row in client.queue.list(limit=MOST).items]


def views(client: Client) -> list[tuple[str, str]]:
    return [(view.name, view.description) for view in client.view.list(limit=MOST).items]


def jobs(client: Client) -> list[tuple[str, str]]:
    return [(job.id, job.message) for job in client.watchdog.list(limit=MOST).items]


def tokens(client: Client) -> list[tuple[str, str]]:
    return [(t.id, f"{t.scope} as {t.seat}") for t in client.token.list(limit=MOST).items]


def entries(client: Client) -> list[tuple[str, str]]:
    return [(entry.id, entry.body) for entry in client.queue.inbox_pending().items]


def observations(client: Client) -> list[tuple[str, str]]:
    return [(seen.id, seen.body) for seen in client.stream.list(newest_first=True).items]


# By a parameter's name. Where that is not enough, the start of its command's path comes first.
SOURCES: dict[str, tuple[Source, ...]] = {
    **dict.fromkeys(("common_seat", "seat", "seats", "destination", "source", "to"), (seats,)),
    **dict.fromkeys(("lead", "target", "notify", "hint_destination", "sender"), (seats,)),
    **dict.fromkeys(("id", "ids", "after", "parent", "item"), (rows,)),
    **dict.fromkeys(("on", "closure_target"), (seats, rows)),
    **dict.fromkeys(("from_", "pool.name"), (pools,)),
    **dict.fromkeys(("stream.id", "project.id"), (observations,)),
    **dict.fromkeys(("wake_watchdog", "watchdog.id"), (jobs,)),
    "rig": (rigs,),
    "view.name": (views,),
    "token.id": (tokens,),
    "queue.inbox.id": (entries,),
    "pool.source": (),
}


def _from_daemon(
    sources: tuple[Source, ...], ctx: click.Context, incomplete: str
) -> list[CompletionItem]:
    """A key press never starts the daemon, never hangs the shell and never prints an error."""
    found = []
    seat = ctx.params.get("common_seat") or ctx.find_root().params.get("common_seat")
    with suppress(RigError), Client(seat, autostart=False, timeout=TIMEOUT) as client:
        client.endpoint.retry_for = 0
        found = [entry for source in sources for entry in source(client)]
    in_full = incomplete.startswith("qi")
    offered = ((value if in_full else short(value), about) for value, about in found)
    return [
        CompletionItem(value, help=one_line(about, 60).replace(",", " ") or None)  # fish splits
        for value, about in offered
        if value.startswith(incomplete.lower())
    ]


def _files(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="file")]


def _choices(choices: Iterable[str], ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(choice) for choice in choices if choice.startswith(incomplete.lower())]


class Completing(click.Group):
    """A group whose commands can complete their values. Ordinary runs do not pay for this."""

    def __init__(self, group: click.Group) -> None:
        super().__init__(group.name, params=group.params, short_help=group.short_help)
        self._group = group
        _teach(self, "")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._group.list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = self._group.get_command(ctx, cmd_name)
        if isinstance(command, click.Group):
            return Completing(command)
        if command:
            _teach(command, ALIASES.get(cmd_name) or f"{self.name}.{cmd_name}")
        return command


def _teach(command: click.Command, path: str) -> None:
    op = operations().get(path)
    fields = {field.attribute: field for field in fields_of(op.request)} if op else {}
    for param in command.params:
        name, field = str(param.name), fields.get(str(param.name))
        keys = (f"{path.partition('-')[0]}.{name}", f"{path.partition('.')[0]}.{name}", name)
        sources = next((SOURCES[key] for key in keys if key in SOURCES), ())
        if name == "file" or (field and field.form == "path"):
            vars(param)["shell_complete"] = _files
        elif field and field.choices:
            vars(param)["shell_complete"] = partial(_choices, field.choices)
        elif sources:
            vars(param)["shell_complete"] = partial(_from_daemon, sources)


def complete(root: click.Group, instruction: str) -> int:
    """Answer the shell."""
    return shell_complete(Completing(root), {}, "rigctl", VARIABLE, instruction)


@handwritten("completion", click.Argument(["shell"], type=click.Choice(["bash", "zsh", "fish"])))
def completion(cli: Cli, shell: str) -> None:
    """Print a script that completes commands, seats and ids.

    \b
    bash  in ~/.bashrc:  eval "$(rigctl completion bash)"
    zsh   in ~/.zshrc, after compinit:  eval "$(rigctl completion zsh)"
    fish  rigctl completion fish > ~/.config/fish/completions/rigctl.fish
    """
    if shell == "bash":
        say(BASH_PREAMBLE)
    complete(click.Group(), f"{shell}_source")
