"""Fan-out on the caller's side: reading a manifest, and checking what the daemon made of it."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from rigctl.api.base import AnyOp, Strict
from rigctl.api.fanout import Child, FannedOut, Fanout, FanoutApi, Queued
from rigctl.api.item import Item
from rigctl.api.queue import QueueApi, Show
from rigctl.errors import RigError, invalid
from rigctl.json_files import read_values

Call = Callable[[AnyOp, Any], Any]


class Manifest(Strict):
    items: list[Any]
    scope: str | None = None


class Workflows(Strict, rename="camel"):
    """The manifest of MoonMind's workflow fan-out."""

    workflows: list[Any]
    batch_scope: str | None = None


class Workflow(Strict):
    ref: str | int
    request: dict[str, Any]


class Shortfall(Struct):
    ref: str | None
    code: str
    message: str


class Result(Struct):
    """With no `errors`, every child was verified, unless it was a dry run."""

    scope: str | None = None
    parent: str | None = None
    dry_run: bool = False
    submitted: int = 0
    verified: int = 0
    errors: list[Shortfall] = []
    queued: list[Queued] = []


def read_manifest(path: str) -> tuple[str | None, list[Child]]:
    """A manifest's scope and children."""
    document, *more = read_values(path, "manifest")
    if more or (isinstance(document, dict) and "ref" in document):  # JSON Lines
        document = {"items": [document, *more]}
    elif isinstance(document, list):
        document = {"items": document}
    try:
        if isinstance(document, dict) and "workflows" in document:
            batch = msgspec.convert(document, Workflows)
            return batch.batch_scope, list(_children(batch.workflows, _from_workflow))
        manifest = msgspec.convert(document, Manifest)
    except msgspec.ValidationError as error:
        raise invalid(
            f"manifest: {error}", 'write {"scope": …, "items": [{"ref": …, "body": …}]}'
        ) from None
    return manifest.scope, list(_children(manifest.items, _as_written))


def _children(entries: list[Any], fields_of: Callable[[Any], Any]) -> Iterator[Child]:
    for place, entry in enumerate(entries, 1):
        try:
            yield msgspec.convert(fields_of(entry), Child, strict=False)
        except (ValueError, OverflowError) as error:
            ref = f" ({entry['ref']!r})" if isinstance(entry, dict) and "ref" in entry else ""
            cause = str(error).replace("`$.", "`")
            raise invalid(f"manifest: entry {place}{ref}: {cause}", "nothing was opened") from None


def _as_written(entry: Any) -> Any:
    """Take what the command line would: a number for a name, and a time without its seconds."""
    if not isinstance(entry, dict):
        return entry

    def name(value: Any) -> Any:
        return str(value) if type(value) is int else value

    if "ref" in entry:
        entry["ref"] = name(entry["ref"])
    if isinstance(entry.get("after"), list):
        entry["after"] = [name(each) for each in entry["after"]]
    for field in ("not_before", "expires_at"):
        if isinstance(entry.get(field), str):
            entry[field] = datetime.fromisoformat(entry[field].strip().upper())
    return entry


def _from_workflow(entry: Any) -> dict[str, Any]:
    workflow = msgspec.convert(entry, Workflow)
    rest = workflow.request

    def take(name: str) -> Any:
        """A field of the task, wherever this shape of request keeps it."""
        holders = [rest.get("payload"), rest.get("initialParameters"), rest]
        tasks = [holder.get("task") for holder in holders if isinstance(holder, dict)]
        found = (each for each in (*tasks, *holders) if isinstance(each, dict) and name in each)
        return next(found, {}).pop(name, None)

    title, instructions, priority = take("title"), take("instructions"), rest.pop("priority", None)
    if not (instructions or title):
        raise ValueError("it has no instructions and no title")
    if isinstance(priority, int | float):
        priority = "urgent" if priority > 0 else "routine"
    return {
        "ref": str(workflow.ref),
        "summary": title,
        "body": instructions or title,
        "priority": priority,
        "max_attempts": rest.pop("maxAttempts", None),
        "data": rest or None,
    }


def submit(call: Call, request: Fanout) -> Result:
    """Fan out, then read each child back in a request of its own. `call` is a `Client`'s."""
    reply: FannedOut = call(FanoutApi.fanout, request)
    result = Result(reply.scope, reply.parent, request.dry_run, queued=reply.queued)
    if request.dry_run:
        return result
    result.submitted = len(request.items)
    queued = {entry.ref: entry for entry in reply.queued if entry.id}
    outage: RigError | None = None
    for child in request.items:
        try:
            if outage:  # the client has retried already; doing so for each child would take long
                raise outage
            if child.ref not in queued:
                raise RigError("not_queued", "the daemon's reply does not list it")
            item = call(QueueApi.show, Show(str(queued[child.ref].id), full=True)).item
            if wrong := _differences(child, item, request, reply, queued):
                raise RigError("mismatch", f"{item.id} was read back with another {wrong}")
            result.verified += 1
        except RigError as error:
            outage = error if error.status == 503 else None
            result.errors.append(Shortfall(child.ref, error.code, error.message))
    return result


def _differences(
    child: Child, item: Item, request: Fanout, reply: FannedOut, queued: dict[str, Queued]
) -> str:
    after = [(queued[name].id or "") if name in queued else name for name in child.after or ()]
    settings = item.settings or {}
    same = {
        "body": item.body == child.body,
        "data": item.data == child.data,
        # A question to a person stands in for the summary.
        "summary": child.summary in (None, item.summary) or item.state == "blocked",
        "priority": (child.priority or item.priority).lower() == item.priority,
        "tier": (child.tier or item.tier).lower() == item.tier,
        "tags": set(child.tags or ()) <= set(item.tags),
        "settings": settings | (child.settings or {}) == settings,
        "after": {id[-8:].lower() for id in after} == {id[-8:] for id in item.after},
    }
    if queued[child.ref].created:  # an older child may rightly have moved since
        seat = (child.destination or request.destination or "").strip().lower()
        same["destination"] = seat in (item.destination, item.destination.partition("@")[0])
        same["parent"] = item.parent == reply.parent
    return ", ".join(name for name, agrees in same.items() if not agrees)
