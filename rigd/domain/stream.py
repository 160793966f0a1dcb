"""The stream: adding observations, and putting them away."""

from rigctl.api import stream as api
from rigctl.api.item import PRIORITIES
from rigctl.api.stream import Archive, Emit, Emitted, ObservationReply, StreamApi
from rigd.domain import classifier, intake, notices
from rigd.domain.opening import tags_as_stored
from rigd.domain.present import PREVIEW
from rigd.domain.rules import rule
from rigd.model.intake import Observation
from rigd.model.seat import HUMAN
from rigd.model.times import maybe_moment, moment
from rigd.store.tx import Tx

TOPIC = "stream"
ENVELOPE = 350  # about the length of an observation's JSON without its body and tags


def shown(entry: Observation, room: int | None = None) -> api.Observation:
    return api.Observation(
        *(entry.id, entry.no, entry.rig, entry.source, moment(entry.created_at)),
        *(entry.hint_destination, entry.hint_type, entry.hint_urgency),
        intake.tags_of(entry.hint_tags),
        bool(entry.interrupt),
        maybe_moment(entry.archived_at),
        maybe_moment(entry.classified_at),
        entry.item_id,
        entry.body[:room],
        room is not None and len(entry.body) > room,
    )


@rule(StreamApi.emit)
def emit(tx: Tx, request: Emit) -> Emitted:
    hinted = None
    if request.hint_destination:
        hinted = tx.roster.resolve(request.hint_destination, request.rig or tx.caller.rig)
    tags = tags_as_stored(request.hint_tags or ())
    fields = {
        "rig": intake.current_rig(tx, request.rig, hinted),
        "source": tx.caller.seat,
        "size": ENVELOPE + len(request.body) + len(tags or ""),
        "hint_destination": hinted and hinted.id,
        "hint_type": request.hint_type and request.hint_type.lower(),
        "hint_urgency": request.hint_urgency,
        "interrupt": int(request.interrupt),
        "hint_tags": tags,
        "body": request.body,
    }
    entry = intake.add(tx, Observation, "emitted", fields)
    tx.wake(TOPIC)
    classifier.tell_of_news(tx, entry.rig)
    return Emitted(shown(entry, PREVIEW), _interrupt(tx, entry) if entry.interrupt else None)


def _interrupt(tx: Tx, entry: Observation) -> str | None:
    """Wake the first seat that is concerned and can be woken."""
    lease = classifier.live(tx, entry.rig)
    short = entry.id[-8:]
    text = f"{entry.source} interrupts: {notices.clip(entry.body)}. See: rigctl stream show {short}"
    rank = min(PRIORITIES.index(entry.hint_urgency or "urgent"), PRIORITIES.index("urgent"))
    holder = lease.holder if lease else None
    seats = entry.hint_destination, holder, tx.roster[entry.source].lead, HUMAN
    script = tx.caller.auth == "unnamed"  # and so not the person whose name it goes by
    for seat in filter(None, seats):
        if told := notices.post(
            tx, seat, "interrupt", entry.id, text, action=False, rank=rank, even_self=script
        ):
            return told
    return None


@rule(StreamApi.archive)
def archive(tx: Tx, request: Archive) -> ObservationReply:
    entry = intake.load(tx, Observation, request.id)
    if entry.archived_at is None:
        tx.change(entry, "archived", {"archived_at": tx.now})
    return ObservationReply(shown(entry, PREVIEW))
