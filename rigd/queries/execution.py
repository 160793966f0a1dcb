"""A row's whole execution chain, read from its history and its evidence."""

from msgspec import json

from rigctl.api.execution import Attempt, Disposition, Execution, Standing, Submission
from rigctl.api.item import PRIORITIES
from rigd.domain import authority, present, requirements
from rigd.domain.notices import clip
from rigd.model import events
from rigd.model.events import MARK, Event
from rigd.model.evidence import Artifact, Authority, Receipt
from rigd.model.item import Item
from rigd.model.times import moment
from rigd.queries.context import Context

# Of the events' free text, only the first one's is needed.
MOVES = f"""
SELECT {", ".join(events.COLUMNS[:-1])}, CASE WHEN kind = 'created' THEN text ELSE '' END
FROM event WHERE subject = :id AND kind <> 'note' ORDER BY seq
"""
REASONS = {
    "no-follow-on": "the work was completed",
    "handed_off_to": "the work went on as {successor}",
    "blocked_on": "the work waits on {successor}, which carries it on",
    "escalation": "the work was escalated as {successor}",
    "denied": "its owner declined the work",
    "canceled": "the work was called off",
    "failed": "its owner gave up",
    "attempts_exhausted": "all {attempts} of its attempts were used",
    "expired": "it was still open when it expired",
    "lease_expired": "its lease lapsed, and a controller ended it",
    "authority_revoked": "a controller revoked the work",
    authority.LOST: "it lost its authority to run",
}


async def of(cx: Context, item: Item) -> Execution:
    artifacts = await cx.store.find(Artifact, "item = :id ORDER BY no", id=item.id)
    receipts = await cx.store.find(Receipt, "item = :id ORDER BY no", id=item.id)
    history = [Event(*row) for row in await cx.store.rows(MOVES, id=item.id)]
    granted = await cx.store.find(Authority, "id = :id", id=item.authority or "")
    attempts = _attempts(history)
    for attempt in attempts:
        attempt.artifacts = [
            requirements.shown_artifact(a) for a in artifacts if a.attempt == attempt.number
        ]
        attempt.receipts = [
            requirements.shown_receipt(r) for r in receipts if r.attempt == attempt.number
        ]
    standings = requirements.standings(item, artifacts, receipts, cx.config)
    closing = next((event for event in history if '"closed_at"' in event.changes), None)
    return Execution(
        _submission(history[0]),
        authority.shown(granted[0]) if granted else None,
        [requirements.shown_artifact(each) for each in artifacts if each.attempt == 0],
        attempts,
        standings,
        _disposition(item, closing, standings) if closing and item.closed_at else None,
    )


def _submission(created: Event) -> Submission:
    first = Item(created.subject, **created.fields() or {})
    return Submission(
        *(created.seq, moment(created.at), first.source, first.destination, first.summary or MARK),
        *(PRIORITIES[first.rank], first.tier, first.max_attempts),
        *((first.depends_on or "").split(), requirements.of(first), bool(first.runtime_required)),
    )


def _attempts(history: list[Event]) -> list[Attempt]:
    attempts: list[Attempt] = []
    holder = worker = None
    for event in history:
        changes = json.decode(event.changes)
        holder, worker = changes.get("holder", holder), changes.get("worker", worker)
        ended = holder is None or "attempt" in changes or "closed_at" in changes
        if ended and attempts and attempts[-1].ending is None:
            last = attempts[-1]
            last.ended_at, last.ending = moment(event.at), event.kind
            last.note = event.note[: present.PREVIEW] or None
        if "attempt" in changes:
            attempts.append(Attempt(changes["attempt"], str(holder), worker, moment(event.at)))
    return attempts


def _disposition(item: Item, closing: Event, standings: list[Standing]) -> Disposition:
    reason = str(item.closure_reason)
    why = REASONS.get(reason, reason).format(
        successor=item.closure_target, attempts=item.max_attempts
    )
    if item.succeeded and standings:
        why += ": " + "; ".join(f"{each.name} {each.detail}" for each in standings)
    elif said := closing.note or (item.error if item.failures and not item.succeeded else None):
        why += f": {clip(said, 500)}"
    forced = "forced" in json.decode(closing.detail or "{}")
    return Disposition(
        item.state, reason, item.succeeded, closing.actor, moment(closing.at), forced, why
    )
