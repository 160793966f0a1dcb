"""`rigctl project`: one classifier for each rig turns observations into routed rows."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.item import Item, Summary
from rigctl.api.stream import AllRigs, StreamId, Urgency

ACTIONS = ("create", "ignore")
Action = Annotated[str | None, doc("Whether work follows.", choices=ACTIONS)]


class Lease(Struct):
    """`attempt` rises each time that the rig's lease is taken."""

    rig: str
    holder: str
    worker: str | None
    attempt: int
    ttl: str
    acquired_at: datetime
    expires_at: datetime


class LeaseReply(Struct):
    """`lease` is null while the rig has no classifier."""

    lease: Lease | None


class AcquireLease(Write):
    """Become the current rig's classifier. If you are already, this renews the lease."""

    ttl: Annotated[Duration, doc("The lease lapses after this much silence.", "duration")] = "15m"


class AsClassifier(Write, kw_only=True):
    attempt: (
        Annotated[int, doc("The attempt that lease-acquire printed; refused if it is over.", ge=1)]
        | None
    ) = None


class RenewLease(AsClassifier):
    """Renew your classifier lease. So does each classification."""


class ReleaseLease(AsClassifier):
    """Give up your classifier lease."""


class ShowLease(Request):
    """Show who the current rig's classifier is."""


class ReclaimLease(Write):
    """Take the lease away from the classifier, so that another can have it. Controllers only."""

    if_dead: Annotated[bool, doc("Refuse if its holder is still alive. Anyone may ask.")] = False


class Classification(Struct):
    """What the classifier made of the observation `id`.

    `item_id` is the row that it opened or, with `deduplicated`, the open row that got a note.
    """

    id: str
    rig: str
    classifier: str
    classified_at: datetime
    action: str
    type: str | None
    urgency: str | None
    maturity: str | None
    confidence: str | None
    destination: str | None
    dedupe_key: str | None
    item_id: str | None
    deduplicated: bool


class Classified(Struct):
    classification: Classification
    item: Item | None


class Classify(AsClassifier):
    """Classify an observation, once. With a destination, its row opens in the same transaction.

    Needs the live lease. Type and urgency default to the observation's hints, and so does the
    destination under `--action create`.
    """

    id: StreamId
    type: Annotated[str | None, doc("What kind of thing it is; becomes the tag type:X.")] = None
    urgency: Urgency = None
    maturity: Annotated[str | None, doc("How far along it is, in a word of your own.")] = None
    confidence: Annotated[str | float | None, doc("How sure you are: a word or a number.")] = None
    destination: Annotated[str | None, doc("The seat that gets the row.")] = None
    dedupe_key: Annotated[
        str | None, doc("While a row with this key is open, it gets a note instead of a twin.")
    ] = None
    action: Action = None
    summary: Summary = None


class ListClassifications(Listing):
    """List the current rig's classifications, in the order of the stream."""

    type: Annotated[str | None, doc("Only those of this type.")] = None
    destination: Annotated[str | None, doc("Only those routed to this seat.")] = None
    classifier: Annotated[str | None, doc("Only those that this seat made.")] = None
    dedupe_key: Annotated[str | None, doc("Only those with this key.")] = None
    action: Action = None
    all_rigs: AllRigs = False


class ShowClassification(Request):
    """Show how an observation was classified, and the row that it went to."""

    id: StreamId


class ProjectApi[Mode](Api[Mode]):
    group = "project"

    lease_acquire = Op(AcquireLease, LeaseReply)
    lease_heartbeat = Op(RenewLease, LeaseReply)
    lease_release = Op(ReleaseLease, LeaseReply)
    lease_show = Op(ShowLease, LeaseReply)
    reclaim_classifier = Op(ReclaimLease, LeaseReply)
    classify = Op(Classify, Classified)
    list = Op(ListClassifications, Page[Classification])
    show = Op(ShowClassification, Classified)
