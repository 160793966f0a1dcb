"""Running verifiers. The command is always the config's, and the writer never waits for it."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rigctl.api.execution import Standing
from rigctl.api.item import Requirement
from rigctl.durations import spell
from rigctl.errors import Denied, RigError, Unavailable, invalid
from rigd.config.evidence import Verifier
from rigd.domain import evidence, requirements
from rigd.model.evidence import Artifact, Receipt
from rigd.model.item import Item
from rigd.queries import contents
from rigd.queries.context import Service, background
lazy from rigctl.work.commands import Keeper

log = logging.getLogger(__name__)

AT_ONCE = 4
OUTPUT = 4096  # bytes kept, from the end
FOLDER = "checks"
POLL = 0.02  # seconds
# A verifier often runs an agent's code, so it gets none of the daemon's credentials.
PASSED_ON = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR")
WANTED = """
SELECT 1 FROM artifact JOIN item ON item.id = artifact.item AND item.attempt = artifact.attempt
WHERE artifact.id = :id AND redacted = 0 AND closed_at IS NULL AND holder IS NOT NULL
"""
Task = asyncio.Task[None]


def directory_for(name: str, verifier: Verifier, asked: str | None) -> Path | None:
    """Where a verifier runs. None is a temporary directory that holds only the artifact."""
    if not verifier.allow:
        return Path(verifier.directory).expanduser() if verifier.directory else None
    hint = f"give --directory, within {' or '.join(verifier.allow)}"
    if asked is None or not os.path.isabs(asked):
        raise invalid(f"the verifier {name} needs an absolute directory to run in", hint)
    chosen = Path(os.path.realpath(asked))  # so that neither `..` nor a link leads out
    if not any(chosen.is_relative_to(Path(top).expanduser().resolve()) for top in verifier.allow):
        raise Denied("directory_not_allowed", f"the verifier {name} may not run in {chosen}", hint)
    if not chosen.is_dir():
        raise invalid(f"there is no directory {chosen} on the daemon's machine", hint)
    return chosen


async def _execute(
    keeper: Keeper, verifier: Verifier, artifact: Artifact, file: Path, cwd: Path
) -> tuple[bool, str]:
    env = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | verifier.env
    env |= {
        "RIG_ARTIFACT": str(file),
        "RIG_ARTIFACT_DIGEST": artifact.digest,
        "RIG_ITEM": artifact.item,
        "RIG_ATTEMPT": str(artifact.attempt),
    }
    program, *arguments = (str(file) if word == "{artifact}" else word for word in verifier.command)
    command = os.path.expanduser(program), *arguments
    keeper.start(command, env, file, verifier.timeout_ms / 1000, None, cwd=cwd, merged=True)
    while (ended := keeper.wait(0)) is None:
        await asyncio.sleep(POLL)
    if ended.fault:
        return False, f"could not run {program} in {cwd}: {ended.fault}"
    said = ended.stdout[-OUTPUT:].decode(errors="replace").replace("\0", "").strip()
    if ended.stopped_by == "timeout":
        return False, f"{said}\ntimed out after {spell(verifier.timeout_ms)}".lstrip()
    if ended.stopped_by:  # as when a service manager stops everything at once
        raise Unavailable("interrupted", "the verifier was stopped", "rigctl queue check ID")
    return (False, f"{said}\nexit code {ended.code}".lstrip()) if ended.code else (True, said)


@asynccontextmanager
async def _keeper(within: Path) -> AsyncIterator[Keeper]:
    """It ends what it runs, and removes its folder, after the block or when the daemon dies."""
    within.mkdir(exist_ok=True)
    keeper = Keeper(within)
    try:
        yield keeper
    finally:
        await asyncio.to_thread(keeper.close)


async def _cancel(tasks: list[Task]) -> None:
    for task in tasks:
        if not task.cancelling():  # a second time would cut its clearing up short
            task.cancel()
    if tasks:
        await asyncio.wait(tasks)


class Run(NamedTuple):
    artifact: Artifact
    task: Task


class Verifiers:
    """A run outlives the caller that asked for it, and a second caller joins it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._folder = Path(service.home.file(FOLDER))
        self._room = asyncio.Semaphore(AT_ONCE)
        self._runs: dict[str, Run] = {}  # by artifact
        self._attended: list[str] = []
        self._finished = 0  # how many runs have
        service.on_stop.push_async_callback(lambda: self.stop(list(self._runs)))

    async def survey(self, item: Item, only: str | None = None) -> tuple[list[Standing], list[Run]]:
        """Where a row's requirements stand, and the runs that they await, started if need be."""
        store, attempt = self._service.store, {"id": item.id, "attempt": item.attempt}
        finished = None
        while finished != self._finished:  # or a run whose receipt was just missed would restart
            finished = self._finished
            artifacts = await store.find(Artifact, requirements.OF_ATTEMPT, **attempt)
            receipts = await store.find(Receipt, requirements.OF_ATTEMPT, **attempt)
        found = requirements.standings(item, artifacts, receipts, self._service.config)
        found, runs = [each for each in found if only in (None, each.name)], []
        for each in found:
            artifact = requirements.latest(artifacts, each.name)
            requirement = requirements.named(item, each.name)
            if each.state == "checking" and artifact and requirement and item.closed_at is None:
                runs.append(self._start(artifact, requirement))
        return found, runs

    def _start(self, artifact: Artifact, requirement: Requirement) -> Run:
        if artifact.id not in self._runs:
            name = str(requirement.verifier)
            verifier = requirements.verifier_named(self._service.config, name)
            directory_for(name, verifier, artifact.directory)
            replaced = [
                run.task
                for run in self._runs.values()
                if (run.artifact.item, run.artifact.name) == (artifact.item, artifact.name)
                and run.artifact.no < artifact.no
            ]
            task = asyncio.create_task(self._run(artifact, requirement, verifier, replaced))
            watch = asyncio.create_task(self._stop_once_unwanted(artifact))
            task.add_done_callback(partial(self._finish, artifact, watch))
            self._runs[artifact.id] = Run(artifact, task)
        return self._runs[artifact.id]

    async def _stop_once_unwanted(self, artifact: Artifact) -> None:
        """A run whose attempt is over would hold up others, and disturb the next holder's files."""
        store = self._service.store
        with suppress(RigError), store.hub.listen(requirements.topic(artifact.item)) as bell:
            while await store.rows(WANTED, id=artifact.id):
                await bell.wait()
            await self.stop([artifact.id])

    def _finish(self, artifact: Artifact, watch: Task, task: Task) -> None:
        watch.cancel()
        del self._runs[artifact.id]
        self._finished += 1
        if not task.cancelled() and (error := task.exception()):
            log.warning("%s could not be checked: %s", artifact.id, error)
        self._service.store.hub.publish([requirements.topic(artifact.item)])

    @contextmanager
    def attended(self, item_id: str) -> Iterator[None]:
        """While a row's holder waits for the result, it needs no notice of it."""
        self._attended.append(item_id)
        try:
            yield
        finally:
            self._attended.remove(item_id)

    async def stop(self, artifact_ids: list[str]) -> None:
        """End these artifacts' runs with no receipt, and remove their files."""
        await _cancel([self._runs[id].task for id in artifact_ids if id in self._runs])

    async def _run(
        self, artifact: Artifact, requirement: Requirement, verifier: Verifier, replaced: list[Task]
    ) -> None:
        await _cancel(replaced)  # they can count for nothing, and may be using the same directory
        store = self._service.store
        async with self._room, _keeper(self._folder) as keeper:
            file = keeper.folder / artifact.name
            with file.open("wb") as copy:
                async for piece in await contents.pieces(store, artifact.digest):
                    copy.write(piece)
            cwd = directory_for(str(requirement.verifier), verifier, artifact.directory)
            passed, output = await _execute(keeper, verifier, artifact, file, cwd or file.parent)
        policy = requirements.policy(requirement, verifier)
        tell = artifact.item not in self._attended
        await store.writer.write(
            lambda tx: evidence.record_run(tx, artifact.id, policy, passed, output, tell=tell)
        )


@background
async def resume_checks(service: Service) -> None:
    """A holder may be waiting to hear of a run that the last daemon did not finish."""
    shutil.rmtree(service.home.file(FOLDER), ignore_errors=True)  # as a power cut leaves it
    if not service.config.verifiers or service.store.engine.shared:
        return  # there, another daemon may be running it, on the machine that has its directory
    held = "holder IS NOT NULL AND closed_at IS NULL AND requires IS NOT NULL"
    for item in await service.store.find(Item, held):
        with suppress(RigError):  # `queue check` will say why
            await service.part(Verifiers).survey(item)
