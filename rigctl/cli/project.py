"""How the classifier's lease and its classifications are shown."""

from rigctl.api.base import Page
from rigctl.api.project import Classification, Classified, LeaseReply, ProjectApi
from rigctl.cli.commands import shows
from rigctl.cli.queue import status
from rigctl.cli.text import ago, facts, say, table


@shows(
    *(ProjectApi.lease_acquire, ProjectApi.lease_heartbeat, ProjectApi.lease_release),
    *(ProjectApi.lease_show, ProjectApi.reclaim_classifier),
)
def show_lease(reply: LeaseReply) -> None:
    if lease := reply.lease:
        worker = f" (worker {lease.worker})" if lease.worker else ""
        until = f"attempt {lease.attempt}, lapses {ago(lease.expires_at)}"
        say(f"{lease.holder}{worker} is the classifier of {lease.rig}, {until}")
    else:
        say("The classifier's lease is free.")


def outcome(verdict: Classification) -> str:
    return "noted" if verdict.deduplicated else "opened" if verdict.item_id else "ignored"


@shows(ProjectApi.classify)
def show_classified(reply: Classified) -> None:
    verdict = reply.classification
    if reply.item is None:
        say(f"{verdict.id} classified; no row opened")
    else:
        how = "is a duplicate; noted on" if verdict.deduplicated else "->"
        say(f"{verdict.id} {how} {status(reply.item)}")


@shows(ProjectApi.show)
def show_classification(reply: Classified) -> None:
    verdict = reply.classification
    show_classified(reply)
    facts(
        [
            ("classifier", verdict.classifier),
            ("classified", verdict.classified_at),
            ("type", verdict.type),
            ("urgency", verdict.urgency),
            ("maturity", verdict.maturity),
            ("confidence", verdict.confidence),
            ("destination", verdict.destination),
            ("dedupe key", verdict.dedupe_key),
        ]
    )


@shows(ProjectApi.list)
def show_classifications(reply: Page[Classification]) -> None:
    table(
        ("id", "outcome", "row", "type", "urgency", "destination", "classified"),
        (
            (c.id[-8:], outcome(c), c.item_id, c.type, c.urgency, c.destination, c.classified_at)
            for c in reply.items
        ),
        "No classifications.",
    )
