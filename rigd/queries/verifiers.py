"""Running verifiers. The command is always the config's, and the writer never waits for it."""

import asyncio
import logging
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rigctl.api.item import Requirement
from rigctl.durations import spell
from rigctl.errors import Denied, invalid
from rigd.config.evidence import Verifier
from rigd.domain import evidence, requirements
from rigd.model.evidence import Artifact
from rigd.queries import contents
from rigd.queries.context import Service, background

log = logging.getLogger(__name__)

AT_ONCE = 4
OUTPUT = 4096  # bytes kept, from the end
FOLDER = "checks"
# A verifier often runs an agent's code, so it gets none of the daemon's credentials.
PASSED_ON = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR")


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


class Tail(asyncio.SubprocessProtocol):
    """Keeps the end of what a process prints."""

    def __init__(self) -> None:
        self.output = b""
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output = (self.output + data)[-OUTPUT:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


async def _execute(
    verifier: Verifier, artifact: Artifact, file: Path, cwd: Path
) -> tuple[bool, str]:
    env = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | verifier.env
    env |= {
        "RIG_ARTIFACT": str(file),
        "RIG_ARTIFACT_DIGEST": artifact.digest,
        "RIG_ITEM": artifact.item,
        "RIG_ATTEMPT": str(artifact.attempt),
    }
    program, *arguments = (str(file) if word == "{artifact}" else word for word in verifier.command)
    try:
        with file.open("rb") as stdin:
            process, tail = await asyncio.get_running_loop().subprocess_exec(
                Tail,
                os.path.expanduser(program),
                *arguments,
                stdin=stdin,
                stderr=asyncio.subprocess.STDOUT,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
    except OSError as error:
        return False, f"could not run {program} in {cwd}: {error.strerror}"
    try:
        in_time = await _within(verifier.timeout_ms / 1000, tail.exited)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.get_pid(), signal.SIGKILL)  # and whatever it has left running
        await _within(1, tail.drained)
        await _within(1, tail.exited)
        process.close()
    said = tail.output.decode(errors="replace").replace("\0", "").strip()
    code = process.get_returncode()
    if in_time and code == 0:
        return True, said
    ending = f"exit code {code}" if in_time else f"timed out after {spell(verifier.timeout_ms)}"
    return False, f"{said}\n{ending}".lstrip()


class Verifiers:
    """A run outlives the caller that asked for it, and a second caller joins it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._folder = Path(service.home.file(FOLDER))
        self._room = asyncio.Semaphore(AT_ONCE)
        self._runs: dict[str, asyncio.Task[None]] = {}
        self._attended: list[str] = []
        self.finished = 0  # how many runs have
        service.on_stop.push_async_callback(lambda: self.stop(list(self._runs)))

    def start(self, artifact: Artifact, requirement: Requirement) -> asyncio.Task[None]:
        if artifact.id not in self._runs:
            name = str(requirement.verifier)
            verifier = requirements.verifier_named(self._service.config, name)
            directory_for(name, verifier, artifact.directory)
            task = asyncio.create_task(self._run(artifact, requirement, verifier))
            task.add_done_callback(partial(self._finish, artifact))
            self._runs[artifact.id] = task
        return self._runs[artifact.id]

    def _finish(self, artifact: Artifact, task: asyncio.Task[None]) -> None:
        del self._runs[artifact.id]
        self.finished += 1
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
        tasks = [self._runs[id] for id in artifact_ids if id in self._runs]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, artifact: Artifact, requirement: Requirement, verifier: Verifier) -> None:
        store = self._service.store
        async with self._room:
            self._folder.mkdir(exist_ok=True)
            with TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as scratch:
                file = Path(scratch, artifact.name)
                with file.open("wb") as copy:
                    async for piece in await contents.pieces(store, artifact.digest):
                        copy.write(piece)
                cwd = directory_for(str(requirement.verifier), verifier, artifact.directory)
                passed, output = await _execute(verifier, artifact, file, cwd or file.parent)
        policy = requirements.policy(requirement, verifier)
        tell = artifact.item not in self._attended
        await store.writer.write(
            lambda tx: evidence.record_run(tx, artifact.id, policy, passed, output, tell=tell)
        )


@background
async def clear_leftovers(service: Service) -> None:
    """A daemon that was killed leaves behind the files that it was checking."""
    shutil.rmtree(service.home.file(FOLDER), ignore_errors=True)
