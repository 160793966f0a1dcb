"""The tree of commands. Running one imports only the modules that it needs."""

from importlib import import_module
from typing import Any
lazy from difflib import get_close_matches

import click

from rigctl import __version__
from rigctl.api import GROUPS, declared_in
from rigctl.cli.commands import HANDWRITTEN, Cli, command_for, common_options

# Commands at the top level: an operation under a shorter name, or the module that has it.
ALIASES = {"wait": "notice.wait", "ack": "notice.ack", "brief": "notice.brief"}
STANDALONE = {
    "work": "rigctl.cli.work",
    "board": "rigctl.cli.board",
    "setup": "rigctl.cli.agents",
    "mcp": "rigctl.cli.agents",
    "doctor": "rigctl.cli.doctor",
    "backup": "rigctl.cli.backup",
    "restore": "rigctl.cli.backup",
    "export": "rigctl.cli.transfer",
    "import": "rigctl.cli.transfer",
    "completion": "rigctl.cli.completion",
    "demo": "rigctl.cli.demo",
}

# The headings of `--help`, each with the commands under it. Any others come last, under "More".
HEADINGS = {
    "rigctl": {
        "Every day": "queue brief wait ack board view",
        "Setting up a team": "demo seat setup mcp route token completion",
        "Many rows at once": "pool work",
        "Intake, reminders and evidence": "stream project watchdog notice artifact",
        "Running the daemon": "daemon doctor audit backup restore export import",
    },
    "queue": {
        "Doing work": "create claim update heartbeat unclaim complete fail handoff "
        "handoff-and-complete process",
        "Waiting": "block unblock resolve",
        "Looking": "list show transitions tree overdue undelivered whoami",
        "Overseeing": "fallback cancel requeue retry expire exhaust revoke",
        "Children, evidence and runtimes": "fanout check verdict bind-runtime revoke-authority",
        "Inbox and outbox": "inbox-drop inbox-pending inbox-show inbox-absorb inbox-deny "
        "inbox-read outbox-record outbox-list",
    },
}


class Verbs(click.Group):
    """The commands of one group of operations."""

    def _from(self, module: str) -> dict[str, Any]:
        import_module(f"rigctl.cli.{module}")
        found: dict[str, Any] = {
            op.verb: op for op in declared_in(module) if op.group == self.name and op.command
        }
        prefix = f"{self.name}."
        return found | {p[len(prefix) :]: c for p, c in HANDWRITTEN.items() if p.startswith(prefix)}

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Operations as they are declared, then the hand-written commands by name."""
        modules = GROUPS[str(self.name)][1]
        found = {verb: c for module in modules for verb, c in self._from(module).items()}
        return sorted(found, key=lambda v: v if isinstance(found[v], click.Command) else "")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in GROUPS[str(self.name)][1]:
            if found := self._from(module).get(cmd_name):
                return found if isinstance(found, click.Command) else command_for(found)
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        headings = HEADINGS.get(str(self.name), {})
        for title, names in (
            headings | {"More" if headings else "Commands": " ".join(left)}
        ).items():
            commands = [(name, left.pop(name, None)) for name in names.split()]
            if rows := [(name, each.get_short_help_str(200)) for name, each in commands if each]:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        try:
            return super().resolve_command(ctx, args)
        except click.UsageError:
            near = get_close_matches(args[0], self.list_commands(ctx), n=1)
            if isinstance(self, Root) and Verbs("queue").get_command(ctx, args[0]):
                near = [f"queue {args[0]}"]
            guess = f"; did you mean {near[0]}?" if near else ""
            raise click.UsageError(f"there is no command {args[0]!r}{guess}", ctx) from None


class Root(Verbs):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list({**GROUPS, **ALIASES, **STANDALONE})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in STANDALONE:
            import_module(STANDALONE[cmd_name])
            return HANDWRITTEN.get(cmd_name)
        if cmd_name in GROUPS:
            return Verbs(cmd_name, help=GROUPS[cmd_name][0], short_help=GROUPS[cmd_name][0])
        if cmd_name in ALIASES:
            group, verb = ALIASES[cmd_name].split(".")
            return Verbs(group).get_command(ctx, verb)
        return None


def _before(**typed: Any) -> None:
    click.get_current_context().ensure_object(Cli).take_common(typed)


def root() -> click.Group:
    group = Root(
        "rigctl",
        params=common_options(),
        callback=_before,
        help="Keep work with its owner, across a team of agents and the people who run them.",
        epilog="New here? Try: rigctl demo",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    return click.version_option(__version__, prog_name="rigctl")(group)
