"""`rigctl route`: the ways in which notices reach agents and people."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, doc

HOOK_EVENTS = ("start", "compact", "prompt", "tool", "stop", "idle")


class Route(Struct):
    """One route, for one seat. `state` is `ok`, `failing` or `off`, and `error` says why."""

    name: str
    kind: str
    seat: str
    state: str
    unsent: int
    sent_at: datetime | None
    failures: int
    retry_at: datetime | None
    error: str | None


class ListRoutes(Listing):
    """List this daemon's routes, with what each has yet to send and its last failure."""


class TryRoute(Request):
    """Send a test message by a route now. It fails if the route does."""

    name: Annotated[str, doc("`desktop`, or a route from the config.", positional=True)]


class Tried(Struct):
    name: str


class AttachPane(Request):
    """Nudge a seat by typing one fixed line into the tmux pane where its agent runs.

    The pane must be on the daemon's machine. Nudges end when that agent does.
    """

    seat: Annotated[str, doc("The seat to nudge.", positional=True)]
    pane: Annotated[str, doc("The pane's id, such as %3.")]
    socket: Annotated[
        str | None, doc("The tmux server's socket; by default the one that tmux would use.", "path")
    ] = None
    pid: (
        Annotated[int, doc("The agent's process; by default the pane's foreground one.", ge=1)]
        | None
    ) = None


class DetachPane(Request):
    """Stop nudging a seat through tmux."""

    seat: Annotated[str, doc("The seat.", positional=True)]


class Attached(Struct):
    """`pane` is None when the seat has none."""

    seat: str
    pane: str | None


class Hook(Request):
    """What `rig-hook` asks: whether to tell the calling agent anything at this point in its turn.

    `idle` waits for notices, until a later `idle` from the same worker takes its place.
    """

    event: Annotated[str, doc("The point in the turn.", choices=HOOK_EVENTS)]
    item: Annotated[str | None, doc("Speak of this row alone.")] = None
    looked: Annotated[
        dict[str, bool] | None, doc("The path in a reply's look_for, and whether it exists.")
    ] = None

    @property
    def patience(self) -> Duration | None:
        return "3650d" if self.event == "idle" else None


class HookReply(Struct, omit_defaults=True):
    """Empty when there is nothing to say. Confirm `notices` once `text` is printed.

    With `look_for`, ask again and say in `looked` whether that file exists.
    """

    text: str | None = None
    notices: list[int] = []
    look_for: str | None = None


class RouteApi[Mode](Api[Mode]):
    group = "route"

    list = Op(ListRoutes, Page[Route])
    test = Op(TryRoute, Tried, scope="admin")
    attach = Op(AttachPane, Attached, scope="admin")
    detach = Op(DetachPane, Attached, scope="admin")
    hook = Op(Hook, HookReply, scope="work", command=False)
