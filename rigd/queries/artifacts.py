"""Putting and reading artifacts, and waiting for their checks."""

import asyncio
from collections.abc import AsyncIterator
from hashlib import sha256

from msgspec import structs

from rigctl.api import execution as api
from rigctl.api.artifact import INLINE, ArtifactApi, Fetched, Get, ListArtifacts, Put, Stored
from rigctl.api.base import Page
from rigctl.api.evidence import Check, Checked, EvidenceApi
from rigctl.api.execution import Standing
from rigctl.durations import milliseconds
from rigctl.errors import NotFound, invalid, too_large
from rigd.domain import ownership, requirements
from rigd.model.evidence import Artifact
from rigd.model.item import Item
from rigd.queries import contents
from rigd.queries.context import Context, countdown, cursor_numbers, handler, page
from rigd.queries.verifiers import Verifiers, directory_for

STREAM = "stream it: rigctl artifact put or get, or /v1/artifacts/<sha256>"


async def _one_piece(data: bytes) -> AsyncIterator[bytes]:
    yield data


@handler(ArtifactApi.put)
async def put(cx: Context, request: Put) -> Stored:
    if (request.content is None) == (request.digest is None):
        raise invalid("give content or digest, and not both")
    if len(request.content or b"") > INLINE:
        raise too_large("content", INLINE, hint=STREAM)
    wait = milliseconds(request.wait, "wait", allow_zero=True)
    item = await cx.item(request.id)
    requirement = requirements.named(item, request.name)
    if requirement and (name := requirement.verifier):
        directory_for(name, requirements.verifier_named(cx.config, name), request.directory)
    digest = request.digest or sha256(request.content or b"").hexdigest()
    # How long the caller waits is no part of what its idempotency key stands for.
    by_digest = structs.replace(request, content=None, digest=digest, wait=0)
    try:
        stored = await cx.apply(ArtifactApi.put, by_digest)
    except NotFound as refusal:
        if refusal.code != "content_missing" or request.content is None:
            raise
        await contents.receive(cx, digest, _one_piece(request.content))
        stored = await cx.apply(ArtifactApi.put, by_digest)
    if stored.requirement and stored.requirement.state == "checking":
        [stored.requirement] = await _settle(cx, item.id, wait, {"checking"}, request.name)
    return stored


@handler(EvidenceApi.check)
async def check(cx: Context, request: Check) -> Checked:
    item = await cx.item(request.id)
    wait = milliseconds(request.wait, "wait", allow_zero=True)
    awaited = {"checking", "awaiting-verdict"} if request.verdicts else {"checking"}
    found = await _settle(cx, item.id, wait, awaited)
    return Checked(item.id, all(each.state == "met" for each in found), found)


async def _settle(
    cx: Context, id: str, wait: int, awaited: set[str], only: str | None = None
) -> list[Standing]:
    """Start the verifiers that are due, and wait while a requirement is in an `awaited` state."""
    verifiers, left = cx.service.part(Verifiers), countdown(wait)
    runs: set[asyncio.Task[None]] = set()
    with cx.store.hub.listen(requirements.topic(id)) as bell:
        while True:
            for run in runs:
                if run.done() and not run.cancelled():
                    run.result()  # raises if it could leave no receipt
            item = await cx.item(id)
            found, started = await verifiers.survey(item, only)
            if item.closed_at is not None:
                return found
            runs.update(run.task for run in started)
            states = {each.state for each in found}
            hopeless = "checking" not in states and states & {"missing", "failed"}
            if hopeless or not states & awaited or left() <= 0:
                return found
            holder = ownership.holds(cx.caller, item, cx.roster[item.destination].kind)
            with verifiers.attended(id if holder else ""):
                await bell.wait(left())


async def find(cx: Context, item: Item, name: str | None, digest: str | None) -> Artifact:
    """A row's latest artifact, of this name and with this start of a digest if they are given."""
    where, params = "item = :id", {"id": item.id}
    if name is not None:
        where, params["name"] = f"{where} AND name = :name", name
    if digest is not None:
        where += " AND digest LIKE :start"
        params["start"] = f"{requirements.digest_prefix(digest)}%"
    newest = f"no IN (SELECT max(no) FROM artifact WHERE {where} GROUP BY name) ORDER BY no LIMIT 9"
    found = await cx.store.find(Artifact, newest, **params)
    if not found:
        which = "".join(f" {word}" for word in (name, digest) if word)
        hint = f"rigctl artifact list {item.short}"
        raise NotFound("not_found", f"{item.id} has no artifact{which}", hint)
    if len(found) > 1 and digest is None:
        names = " or ".join(each.name for each in found)
        raise invalid(f"{item.id} has several artifacts", f"add --name {names}")
    if found[-1].redacted:
        raise NotFound("redacted", f"{found[-1].name} of {item.id} was redacted")
    return found[-1]


@handler(ArtifactApi.get)
async def get(cx: Context, request: Get) -> Fetched:
    artifact = await find(cx, await cx.item(request.id), request.name, request.digest)
    content = None
    if request.inline:
        if artifact.size > INLINE:
            raise too_large(artifact.name, INLINE, hint=STREAM)
        pieces = await contents.pieces(cx.store, artifact.digest)
        content = b"".join([piece async for piece in pieces])
    return Fetched(requirements.shown_artifact(artifact), content)


@handler(ArtifactApi.list)
async def list_artifacts(cx: Context, request: ListArtifacts) -> Page[api.Artifact]:
    item = await cx.item(request.id)
    [after] = cursor_numbers(request, 1) or [0]
    where = "item = :id AND no > :after ORDER BY no LIMIT :limit"
    found = await cx.store.find(Artifact, where, id=item.id, after=after, limit=request.limit + 1)
    return page(found, request, requirements.shown_artifact, lambda artifact: [artifact.no])
