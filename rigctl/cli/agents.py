"""`rigctl setup` and `rigctl mcp`."""

from pathlib import Path
lazy import asyncio

import click

from rigctl.cli.commands import Cli, handwritten
lazy from rigctl.agents.clients import CLIENTS
lazy from rigctl.agents.server import serve
lazy from rigctl.agents.setup import set_up

DONE = {"create": "Created", "update": "Updated", "delete": "Deleted"}


@handwritten(
    "setup",
    click.Argument(["client"], type=click.Choice(["claude", "codex", "gemini"], False)),
    click.Option(["--project"], is_flag=True, help="Set up this folder only, not all of yours."),
    click.Option(["--dry-run"], is_flag=True, help="Show what would change, and change nothing."),
    click.Option(["--remove"], is_flag=True, help="Take out what setup put in."),
)
def setup(cli: Cli, client: str, project: bool, dry_run: bool, remove: bool) -> None:
    """Add rigd's hooks, MCP server and skill to an agent client's settings.

    Your other settings and comments stay as they are, and running it again changes nothing.
    """
    target = CLIENTS[client](Path.cwd() if project else None)
    changes = set_up(target, remove=remove, dry_run=dry_run)
    lines = []
    for change in changes:
        if change.action != "keep":
            verb = f"Would {change.action}" if dry_run else DONE[change.action]
            lines.append(f"{verb} {change.path}")
            lines += [f"  {'-' if remove else '+'} {entry}" for entry in change.entries]
    lines = lines or [f"Nothing to change: {client} is {'not' if remove else 'already'} set up."]
    if not (remove or dry_run):
        lines.append(f"Next: {target.advice}")
    cli.report({"client": client, "dry_run": dry_run, "changes": changes}, "\n".join(lines))


@handwritten("mcp")
def mcp(cli: Cli) -> None:
    """Serve an agent's tools over MCP, on standard input and output.

    It acts as the agent seat that RIG_SEAT, --as or a token names, and never as a person.
    """
    asyncio.run(serve(cli.seat, cli.worker))
