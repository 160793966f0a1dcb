"""How checks, verdicts and runtimes are shown."""

from typing import Any

import click

from rigctl.api.evidence import Bound, Check, Checked, EvidenceApi, Judged, Withdrawn
from rigctl.api.execution import Standing
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.execution import describe_authority, show_standing
from rigctl.cli.queue import status
from rigctl.cli.text import say, short
from rigctl.errors import Conflict

STILL_WAITING = 7


def exit_unless_met(standings: list[Standing]) -> None:
    states = {each.state for each in standings} - {"met"}
    if states:
        unmet = states & {"missing", "failed"}
        raise click.exceptions.Exit(Conflict.exit_code if unmet else STILL_WAITING)


@runs(EvidenceApi.check)
def check(cli: Cli, fields: dict[str, Any]) -> None:
    exit_unless_met(cli.run(EvidenceApi.check, Check(**fields)).requirements)


@shows(EvidenceApi.check)
def show_checked(reply: Checked) -> None:
    for standing in reply.requirements:
        show_standing(standing)
    if not reply.requirements:
        say(f"{reply.item_id} requires no evidence.")


@shows(EvidenceApi.verdict)
def show_judged(reply: Judged) -> None:
    receipt = reply.receipt
    outcome = "Passed" if receipt.passed else "Failed"
    say(f"{outcome} {receipt.name} (sha256 {receipt.digest[:12]}) of {receipt.item_id}")


@shows(EvidenceApi.bind_runtime)
def show_bound(reply: Bound) -> None:
    say(f"{status(reply.item)}, on {describe_authority(reply.authority)}")


@shows(EvidenceApi.revoke_authority)
def show_withdrawn(reply: Withdrawn) -> None:
    denied = ", ".join(map(short, reply.denied)) or "none"
    say(f"{reply.authority.id} is {reply.authority.state}. Rows denied: {denied}")
