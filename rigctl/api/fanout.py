"""Opening many children at once, and seeing a row's family."""

from typing import Annotated

from msgspec import Struct

from rigctl.api import limits
from rigctl.api.base import Api, Listing, Op, Page, Write, doc
from rigctl.api.item import ItemSummary, RowId
from rigctl.api.queue import Create


class Child(Create, kw_only=True):
    """One row of a manifest: the fields of `queue.create`. `after` may name refs, or rows."""

    ref: Annotated[str, doc("Its name within the scope.")]
    destination: Annotated[str | None, doc("The seat that owns it.")] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        """A time with no zone is local to whoever wrote it."""
        self.not_before = self.not_before and self.not_before.astimezone()
        self.expires_at = self.expires_at and self.expires_at.astimezone()


class Fanout(Write, kw_only=True):
    """Open all of a manifest's children or none, then read each back. A rerun makes no twins."""

    items: Annotated[list[Child], doc("The children.", limit=limits.PAGE, internal=True)]
    destination: Annotated[str | None, doc("The seat for children that name none.")] = None
    parent: Annotated[str | None, doc("The row that they are parts of, and inherit from.")] = None
    scope: Annotated[
        str | None, doc("With a child's ref, this is its identity. The default is the parent.")
    ] = None
    max_items: Annotated[int, doc("Refuse a longer manifest.", ge=1, le=limits.PAGE)] = 25
    dry_run: Annotated[bool, doc("Check everything, and open nothing.")] = False
    allow_empty: Annotated[bool, doc("A manifest with no children is not an error.")] = False


class Queued(Struct):
    """`created` is false for a child that was there. In a dry run, a new one has no `id`."""

    ref: str
    id: str | None
    created: bool


class FannedOut(Struct):
    scope: str | None
    parent: str | None
    queued: list[Queued]


class Tree(Listing):
    """Show a row's family: the top row and everything below it, each row after its parent."""

    id: RowId


class Relative(ItemSummary):
    depth: int
    ref: str | None
    after: list[str]


class FanoutApi[Mode](Api[Mode]):
    group = "queue"

    fanout = Op(Fanout, FannedOut, fanout=True)
    tree = Op(Tree, Page[Relative], fanout=True)
