"""`rigctl view`: named questions about the work."""

from typing import Annotated, Any

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Duration, Listing, Op, Page, Request, Write, doc
from rigctl.api.follow import Follower, Poll

Name = Annotated[str, doc("The view's name.", positional=True)]
AllRigs = Annotated[bool, doc("Cover every rig: :rig is NULL.", short="-A")]
RowLimit = Annotated[int, doc("The most rows to return.", ge=1, le=limits.PAGE)]
Params = Annotated[
    list[str] | None, doc("A value for the view's :NAME, as NAME=VALUE. Repeatable.")
]


class View(Struct):
    """`params` has each of the view's own parameters, with its default or null."""

    name: str
    description: str
    builtin: bool
    params: dict[str, str | None]
    author: str | None = None
    notify: str | None = None


class ViewReply(Struct):
    view: View


class Defined(ViewReply):
    definition: str


class ListViews(Listing):
    """List the views, built in and custom."""


class ShowView(Request):
    """Run a view over the current rig."""

    name: Name
    all_rigs: AllRigs = False
    limit: RowLimit = 100
    param: Params = None


class ViewResult(Struct):
    view: str
    columns: list[str]
    rows: list[dict[str, Any]]
    truncated: bool


class WatchView(Poll):
    """Run a view once its result differs from the one that `cursor` came with.

    If `timeout` passes first, `result` is null. `rigctl view show --watch` calls this in a loop.
    """

    name: Name
    all_rigs: AllRigs = False
    limit: RowLimit = 100
    param: Params = None


class ViewChange(Struct):
    result: ViewResult | None
    cursor: str


def each_result(reply: ViewChange) -> list[tuple[str, ViewResult]]:
    return [(reply.cursor, reply.result)] if reply.result else []


class ShowDefinition(Request):
    """Print a view's SQL."""

    name: Name


class RegisterView(Write):
    """Add a custom view, or replace one of yours. It is one SELECT, and is checked now."""

    name: Annotated[str, doc("The view's name.")]
    definition: Annotated[
        str, doc("The SELECT. An opening -- comment describes it.", "text", limit=limits.NOTE)
    ]
    param: Annotated[
        list[str] | None, doc("A default for the view's :NAME, as NAME=VALUE. Repeatable.")
    ] = None
    notify: Annotated[
        str | None, doc("Wake this seat when a new value appears in the view's id column.")
    ] = None


class RemoveView(Write):
    """Remove a custom view. For its author or a person."""

    name: Name


class SetUpLogin(Write):
    """On PostgreSQL, make the low-privilege login that custom views run as. Controllers only.

    The daemon saves it as `views_database_url` in its config.toml, and uses it at once.
    """

    admin_user: Annotated[
        str | None, doc("A database user that may create roles, if the daemon's own may not.")
    ] = None
    admin_password: Annotated[
        str | None, doc("That user's password. It is not kept.", "text", limit=limits.NAME)
    ] = None


class Login(Struct):
    """`role` is null on SQLite, which needs no login."""

    role: str | None
    config: str


class ViewApi[Mode](Api[Mode]):
    group = "view"

    def watch(
        self,
        name: str,
        *,
        all_rigs: bool = False,
        limit: int = 100,
        param: list[str] | None = None,
        timeout: Duration | None = None,
        rig: str | None = None,
    ) -> Follower[ViewResult]:
        """The view's result now, and again each time that it changes."""
        request = WatchView(name, all_rigs, limit, param, timeout=timeout, rig=rig)
        return Follower(self.call, ViewApi.watch_, request, each_result)

    list = Op(ListViews, Page[View])
    show = Op(ShowView, ViewResult)
    watch_ = Op(WatchView, ViewChange, command=False)
    definition = Op(ShowDefinition, Defined)
    register = Op(RegisterView, ViewReply)
    remove = Op(RemoveView, ViewReply)
    setup_login = Op(SetUpLogin, Login, scope="admin")
