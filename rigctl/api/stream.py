"""`rigctl stream`: observations that nobody has to act on yet."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.follow import Follower, Poll
from rigctl.api.item import PRIORITIES

StreamId = Annotated[str, doc("The observation's id, or its last 8 hex digits.", positional=True)]
Urgency = Annotated[str | None, doc("How pressing it is.", choices=PRIORITIES)]
# A row that is opened from it takes these, and a few that say where it came from.
IntakeTags = Annotated[
    list[str] | None, doc("Labels, separated by commas.", "words", limit=limits.TAGS - 2)
]
AllRigs = Annotated[bool, doc("Cover every rig.", short="-A")]
Unclassified = Annotated[bool, doc("Only those that have not been classified.")]
Archived = Annotated[bool, doc("Include those that were archived.")]
Since = Annotated[str | None, doc("Only those since a time, or within a span such as 2h.")]
WithTags = Annotated[list[str] | None, doc("Only those with all these tags.", "words")]


def _zoned(since: str | datetime | None) -> str | None:
    """A time with no zone is the caller's local time. Anything else is for the daemon to read."""
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(since).strip().upper()).astimezone().isoformat()
    return None if since is None else str(since)


class Observation(Struct, gc=False):
    """`seq` is its place in the stream, and the cursor that resumes after it.

    With `truncated`, the body was cut: `show` has it whole. `item_id` is the row that it went to.
    """

    id: str
    seq: int
    rig: str
    source: str
    created_at: datetime
    hint_destination: str | None
    hint_type: str | None
    hint_urgency: str | None
    hint_tags: list[str]
    interrupt: bool
    archived_at: datetime | None
    classified_at: datetime | None
    item_id: str | None
    body: str
    truncated: bool


class ObservationReply(Struct):
    item: Observation


class Emitted(ObservationReply):
    """`told` is the seat that an interrupt woke."""

    told: str | None = None


class Emit(Write):
    """Add an observation to the stream. Hints are advice to the classifier."""

    body: Annotated[str, doc("What you noticed.", "text", limit=limits.BODY)]
    hint_destination: Annotated[str | None, doc("The seat that it may concern.")] = None
    hint_type: Annotated[str | None, doc("What kind of thing it is, such as bug or idea.")] = None
    hint_urgency: Urgency = None
    hint_tags: IntakeTags = None
    interrupt: Annotated[
        bool, doc("Wake the hinted seat now; without one, the classifier, your lead or a person.")
    ] = False


class ListStream(Listing):
    """List the current rig's observations, oldest first."""

    unclassified: Unclassified = False
    since: Since = None
    tag: WithTags = None
    include_archived: Archived = False
    all_rigs: AllRigs = False
    newest_first: Annotated[bool, doc("Go back in time from the latest.")] = False
    full: Annotated[bool, doc("Show long bodies whole.")] = False

    def __post_init__(self) -> None:
        self.since = _zoned(self.since)


class ShowObservation(Request):
    """Show one observation, whole."""

    id: StreamId


class Archive(Write):
    """Take an observation out of lists and replays. It stays in the store."""

    id: StreamId


class WatchStream(Poll):
    """Replay the stream and then follow it, with no gap and no repeat.

    Over HTTP, one call gives what lies past `cursor`, waiting for it if need be, and the cursor
    for the next call. `GET /v1/stream` is the same as server-sent events.
    """

    no_replay: Annotated[bool, doc("Without a cursor, start from now.")] = False
    unclassified: Unclassified = False
    since: Since = None
    tag: WithTags = None
    include_archived: Archived = False
    all_rigs: AllRigs = False

    def __post_init__(self) -> None:
        self.since = _zoned(self.since)


class Observed(Struct):
    items: list[Observation]
    cursor: str


def each_observation(reply: Observed) -> list[tuple[str, Observation]]:
    return [(str(entry.seq), entry) for entry in reply.items]


class StreamApi[Mode](Api[Mode]):
    group = "stream"

    def watch(
        self,
        *,
        cursor: str | None = None,
        timeout: Duration | None = None,
        no_replay: bool = False,
        unclassified: bool = False,
        since: str | None = None,
        tag: list[str] | None = None,
        include_archived: bool = False,
        all_rigs: bool = False,
        rig: str | None = None,
    ) -> Follower[Observation]:
        """Every observation in order: those there are, then each as it comes."""
        filters = no_replay, unclassified, since, tag, include_archived, all_rigs
        request = WatchStream(*filters, cursor=cursor, timeout=timeout, rig=rig)
        return Follower(self.call, StreamApi.watch_, request, each_observation)

    emit = Op(Emit, Emitted)
    list = Op(ListStream, Page[Observation])
    show = Op(ShowObservation, ObservationReply)
    archive = Op(Archive, ObservationReply)
    watch_ = Op(WatchStream, Observed)
