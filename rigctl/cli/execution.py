"""A row's execution chain, for a person to read."""

from textwrap import indent

from rigctl.api.execution import Artifact, Attempt, Authority, Execution, Receipt, Standing
from rigctl.cli.text import ago, local, one_line, say, short

OUTPUT_LINES = 20


def spell_size(size: int) -> str:
    for unit, shift in (("MiB", 20), ("KiB", 10)):
        if size >> shift:
            return f"{size / (1 << shift):.1f} {unit}"
    return f"{size} B"


def describe_artifact(artifact: Artifact) -> str:
    size = "redacted" if artifact.redacted else spell_size(artifact.size)
    return f"{artifact.name} ({size}, sha256 {artifact.digest[:12]})"


def describe_authority(authority: Authority) -> str:
    state = authority.state
    if state == "active" and authority.expires_at:
        state = f"expires {ago(authority.expires_at)}"
    return f"{authority.runtime} under {authority.id} ({state})"


def _show_output(receipt: Receipt, margin: str) -> None:
    """What a judge said, or the end of what a failing verifier printed."""
    if receipt.output and (receipt.kind == "verdict" or not receipt.passed):
        say(indent("\n".join(receipt.output.splitlines()[-OUTPUT_LINES:]), margin, lambda _: True))


def show_standing(standing: Standing, margin: str = "") -> None:
    say(f"{margin}{standing.state}: {standing.name} {standing.detail}")
    for receipt in standing.receipts:
        _show_output(receipt, f"{margin}  | ")


def _show_attempt(attempt: Attempt) -> None:
    worker = f" (worker {attempt.worker})" if attempt.worker else ""
    say(f"\nAttempt {attempt.number}")
    say(f"  {local(attempt.claimed_at)}  claimed by {attempt.holder}{worker}")
    steps: list[Artifact | Receipt] = [*attempt.artifacts, *attempt.receipts]
    for step in sorted(steps, key=lambda step: int(step.id.rpartition("-")[2])):
        at = f"  {local(step.created_at)}  "
        if isinstance(step, Artifact):
            where = f", from {step.directory}" if step.directory else ""
            say(f"{at}put {describe_artifact(step)}{where}")
        elif step.kind != "artifact":  # which says no more than the line above it
            check = {"digest": "its digest check", "verdict": f"the verdict of {step.verifier}"}
            say(
                f"{at}{step.name} {step.digest[:12]} {'passed' if step.passed else 'FAILED'} "
                f"{check.get(step.kind, f'the verifier {step.verifier}')} "
                f"({step.id}, policy {step.policy[:8]})"
            )
            _show_output(step, f"{' ' * len(at)}| ")
    if attempt.ended_at:
        note = f": {one_line(attempt.note, 200)}" if attempt.note else ""
        say(f"  {local(attempt.ended_at)}  {attempt.ending}{note}")


def show_execution(chain: Execution) -> None:
    first = chain.submission
    say("\nSubmission")
    say(f"  {local(first.at)}  from {first.source} to {first.destination}")
    say(f"  priority {first.priority}, tier {first.tier}, up to {first.max_attempts} attempts")
    if first.after:
        say(f"  after {', '.join(map(short, first.after))}")
    for requirement in first.requires:
        say(f"  requires {requirement}")
    if chain.authority:
        granted = f"granted by {chain.authority.granted_by}"
        say(f"\nRuntime\n  {describe_authority(chain.authority)}, {granted}")
    elif first.runtime_required:
        say("\nRuntime\n  required, and not bound")
    if chain.attachments:
        say("\nAttachments")
    for artifact in chain.attachments:
        say(f"  {local(artifact.created_at)}  {artifact.seat} put {describe_artifact(artifact)}")
    for attempt in chain.attempts:
        _show_attempt(attempt)
    if end := chain.disposition:
        by = f"by {end.actor}" + (", with --force" if end.forced else "")
        say(f"\nDisposition\n  {local(end.at)}  {end.state} {by}\n  {end.why}")
    elif chain.requirements:
        say("\nRequirements")
        for standing in chain.requirements:
            say(f"  {standing.state}: {standing.name} {standing.detail}")
