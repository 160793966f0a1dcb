"""`rigctl work` and `rigctl queue process`."""

from typing import Any

import click

from rigctl.cli.commands import Cli, handwritten
lazy from rigctl.work.runner import run

COMMAND = click.Argument(["command"], nargs=-1, required=True)
SHARED = (
    click.Option(["--timeout"], metavar="DURATION", help="A run that takes longer has failed."),
    click.Option(["--lease"], metavar="DURATION", help="Each claim's lease; heartbeats renew it."),
    click.Option(["--logs"], type=click.Path(file_okay=False), metavar="DIR",
                 help="Keep the captured output of each run here."),
    click.Option(["--rig"], help="The current rig, for a bare name."),
)  # fmt: skip


@handwritten(
    "work",
    click.Argument(["source"], metavar="POOL|SEAT"),
    COMMAND,
    click.Option(["-j", "--jobs"], type=click.IntRange(1, 128), default=1, metavar="N",
                 help="How many commands run at once. [default: 1]"),
    click.Option(["--follow"], is_flag=True, help="Wait for more rows, and through pauses."),
    *SHARED,
)  # fmt: skip
def work(cli: Cli, **given: Any) -> None:
    """Run a command once for each row of a pool or a seat. Put -- before the command.

    It gets the prompt and the row on standard input, and RIG_ITEM, RIG_SEAT and RIG_WORKER. Unless
    it moves the row itself, exit 0 completes the row and anything else is a failed attempt.
    """
    run(cli, **given)


@handwritten(
    "queue.process",
    click.Argument(["id"]),
    COMMAND,
    click.Option(["--takeover"], is_flag=True, help="Continue a row that your seat holds."),
    *SHARED,
)
def process(cli: Cli, **given: Any) -> None:
    """Claim one row and run a command on it once, as `rigctl work` would. Put -- before it."""
    run(cli, **given)
