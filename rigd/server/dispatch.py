"""From an operation's name and JSON to its reply's JSON, whichever way the request came in."""

from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from msgspec import json

from rigctl.api import operations
from rigctl.api.base import AnyOp, Request, Write
from rigctl.errors import NotFound, RigError
from rigd.domain.jobs import job_for
from rigd.model.caller import Credentials
from rigd.queries.context import HANDLERS, Service
from rigd.server.checks import checked, key_of, parse
from rigd.store.jobs import Job, internal_error

# An operation's name, its body, and an idempotency key that came apart from the body.
Asked = tuple[str, bytes | memoryview, str | None]


def modules_of(package: str) -> list[ModuleType]:
    """Import a package's modules, which is how their rules and handlers register."""
    found = iter_modules(import_module(package).__path__)
    return [import_module(f"{package}.{module.name}") for module in found]


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._operations = operations()

    async def run(
        self, calls: Sequence[Asked], credentials: Credentials, batch_key: str | None = None
    ) -> list[bytes | RigError]:
        """Run calls in order. Writes that stand together share a commit.

        `batch_key` serves each write that has no key of its own.
        """
        outcomes: list[bytes | RigError | Job] = []
        waiting: list[Job] = []
        key_used = False
        for place, (name, body, key) in enumerate(calls):
            try:
                op, request = self._read(name, body, key)
                handler = HANDLERS.get(name)
                if handler is None or (handler.when and not handler.when(request)):
                    assert isinstance(request, Write), name
                    job = job_for(op, request, credentials, len(body), (batch_key, place))
                    if key_used:  # a guess would take it for new
                        job.kind = None
                    waiting.append(job)
                    outcomes.append(job)
                    continue
                earlier, waiting = waiting, []
                key_used |= bool(batch_key and earlier)
                await self._write(earlier)
                if batch_key and isinstance(request, Write) and request.key is None:
                    request.key = f"{batch_key}#{place}"
                context = await self._service.context(credentials, request.rig)
                outcomes.append(json.encode(await handler.handle(context, request)))
            except RigError as refusal:
                outcomes.append(refusal)
            except Exception as error:
                outcomes.append(internal_error(error))
        await self._write(waiting)
        return [_result(outcome) if isinstance(outcome, Job) else outcome for outcome in outcomes]

    async def _write(self, jobs: list[Job]) -> None:
        try:
            if jobs:
                await self._service.store.writer.submit(jobs)
        except RigError as refusal:
            for job in jobs:
                job.outcome = refusal

    def _read(self, name: str, body: bytes | memoryview, key: str | None) -> tuple[AnyOp, Request]:
        op = self._operations.get(name)
        if op is None:
            near = get_close_matches(name[:100], self._operations, n=1)
            hint = f"did you mean {near[0]}?" if near else None
            raise NotFound("unknown_operation", f"there is no operation {name[:100]}", hint)
        request = checked(parse(op.request, body))
        if request.rig:
            request.rig = request.rig.lower()
        if key is not None and isinstance(request, Write):
            request.key = key_of(key, request.key)
        return op, request


def _result(job: Job) -> bytes | RigError:
    return job.outcome if isinstance(job.outcome, RigError) else job.outcome[1]
