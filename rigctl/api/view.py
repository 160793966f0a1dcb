"""`rigctl view`: named questions about the work."""

from typing import Annotated, Any

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Listing, Mode, Op, Page, Request, doc


class View(Struct):
    name: str
    description: str
    builtin: bool


class ListViews(Listing):
    """List the views."""


class ShowView(Request):
    """Run a view over the current rig."""

    name: Annotated[str, doc("The view's name.", positional=True)]
    all_rigs: Annotated[bool, doc("Cover every rig.", short="-A")] = False
    limit: Annotated[int, doc("The most rows to return.", ge=1, le=limits.PAGE)] = 100


class ViewResult(Struct):
    view: str
    columns: list[str]
    rows: list[dict[str, Any]]
    truncated: bool


class ViewApi(Api[Mode]):
    group = "view"

    list = Op(ListViews, Page[View])
    show = Op(ShowView, ViewResult)
