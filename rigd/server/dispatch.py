"""From an operation's name and JSON to its reply's JSON, whichever way the request came in."""

from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from msgspec import json

from rigctl.api import operations
from rigctl.api.base import AnyOp, Request, Write
from rigctl.errors import NotFound, RigError, invalid
from rigd.domain.jobs import job_for
from rigd.model.caller import Credentials
from rigd.queries.context import HANDLERS, Service
from rigd.server.checks import check_name, checked, parse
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

    async def run(self, calls: Sequence[Asked], credentials: Credentials) -> list[bytes | RigError]:
        """Run calls in order. Writes that stand together share a commit."""
        outcomes: list[bytes | RigError | Job] = []
        waiting: list[Job] = []
        for name, body, key in calls:
            try:
                op, request = self._read(name, body, key)
                handler = HANDLERS.get(name)
                if handler is None or (handler.when and not handler.when(request)):
                    assert isinstance(request, Write), name
                    waiting.append(job_for(op, request, credentials, len(body)))
                    outcomes.append(waiting[-1])
                    continue
                earlier, waiting = waiting, []
                await self._write(earlier)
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
            if request.key not in (None, key):
                raise invalid("the Idempotency-Key header and the key field differ")
            request.key = check_name("Idempotency-Key", key)
        return op, request


def _result(job: Job) -> bytes | RigError:
    return job.outcome if isinstance(job.outcome, RigError) else job.outcome[1]
