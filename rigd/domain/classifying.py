"""Classifying an observation, and routing it to a row in the same transaction."""

from rigctl.api.item import PRIORITIES
from rigctl.api.project import Classification, Classified, Classify, ProjectApi
from rigctl.errors import Conflict, invalid
from rigd.domain import classifier, intake, links, notices, present
from rigd.domain.lifecycle import linked, mark
from rigd.domain.rules import rule
from rigd.model.intake import Observation
from rigd.model.item import Item
from rigd.model.times import moment
from rigd.store.tx import Fields, Tx

# A key has one open row, which is its latest unless an earlier one was requeued.
ROWS_OF_KEY = (
    "SELECT item_id FROM observation WHERE rig = :rig AND dedupe_key = :key "
    "AND item_id IS NOT NULL AND deduplicated = 0 ORDER BY classified_at DESC LIMIT 20"
)


def shown(entry: Observation) -> Classification:
    return Classification(
        *(entry.id, entry.rig, str(entry.classifier), moment(entry.classified_at or 0)),
        str(entry.action),
        *(entry.type, entry.urgency, entry.maturity, entry.confidence, entry.destination),
        *(entry.dedupe_key, entry.item_id),
        bool(entry.deduplicated),
    )


def _verdict(tx: Tx, entry: Observation, request: Classify) -> Fields:
    """What a request says, with the observation's hints for what it leaves out."""
    action = request.action or ("create" if request.destination else "ignore")
    named = request.destination or (entry.hint_destination if action == "create" else None)
    if action == "create" and named is None:
        raise invalid(f"{entry.id} hints at no seat, so --action create needs --destination")
    return {
        "action": action,
        "type": request.type.lower() if request.type else entry.hint_type,
        "urgency": request.urgency or entry.hint_urgency,
        "maturity": request.maturity,
        "confidence": None if request.confidence is None else str(request.confidence),
        "destination": named and tx.roster.resolve(named, request.rig or entry.rig).id,
        "dedupe_key": request.dedupe_key,
    }


def _open_row_of(tx: Tx, rig: str, key: str) -> Item | None:
    for (id,) in tx.rows(ROWS_OF_KEY, rig=rig, key=key):
        item = links.live_end(tx, linked(tx, id))
        if item.closed_at is None:
            return item
    return None


def _route(tx: Tx, entry: Observation, verdict: Fields, summary: str | None) -> Fields:
    key, urgency = verdict["dedupe_key"], verdict["urgency"]
    if key and (item := _open_row_of(tx, entry.rig, key)):
        note = f"Observed again by {entry.source}: {notices.clip(entry.body, 1000)}"
        mark(tx, item, "observed", note=note, detail={"observation": entry.id})
        text = f"{item.short} was observed again. See: rigctl queue transitions {item.short}"
        rank = min(item.rank, PRIORITIES.index(urgency or "routine"))
        if item.holder or rank < item.rank:  # else its seat has yet to look at it anyway
            notices.post(
                tx, item.owner, "observed", item.id, text, action=False, rank=rank, slot="again"
            )
        return {"item_id": item.id, "deduplicated": 1}
    tags = [*intake.tags_of(entry.hint_tags), f"stream:{entry.id}"]
    tags += [f"type:{verdict['type']}"] if verdict["type"] else []
    destination = tx.roster[verdict["destination"]]
    item = intake.open_from(
        tx, destination, entry.rig, entry.body, tags, summary=summary, priority=urgency
    )
    return {"item_id": item.id}


@rule(ProjectApi.classify, per_worker=True)
def classify(tx: Tx, request: Classify) -> Classified:
    entry = intake.load(tx, Observation, request.id)
    classifier.require(tx, entry.rig, request)
    verdict = _verdict(tx, entry, request)
    if entry.classified_at is None:
        if entry.archived_at is not None:
            raise Conflict("wrong_state", f"{entry.id} is archived")
        if verdict["action"] == "create":
            verdict |= _route(tx, entry, verdict, request.summary)
        verdict |= {"classified_at": tx.now, "classifier": tx.caller.seat}
        tx.change(entry, "classified", verdict)
    elif differing := [name for name, value in verdict.items() if getattr(entry, name) != value]:
        raise Conflict(
            "already_classified",
            f"{entry.classifier} has classified {entry.id}, with another {differing[0]}",
            f"rigctl project show {entry.id[-8:]}",
        )
    row = present.shown(tx, linked(tx, entry.item_id)) if entry.item_id else None
    return Classified(shown(entry), row)
