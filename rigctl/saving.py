"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import NamedTemporaryFile
from typing import IO

from rigctl.errors import Conflict, invalid
from rigctl.home import Home


@contextmanager
def saved(path: str, *, force: bool = False) -> Iterator[IO[bytes]]:
    """A private file that takes this name, durably, only if the block ends well."""
    target, home = os.path.realpath(path), Home()
    if target.startswith(home.database) or target in (home.config, home.lock, home.log):
        raise invalid(f"{path} is one of the daemon's own files", "choose another name")
    if os.path.exists(target):
        if not os.path.isfile(target):
            raise invalid(f"{path} is not a regular file", "name a file to write")
        if not force:
            raise Conflict("file_exists", f"{path} exists", "choose another name, or add --force")
    folder = os.path.dirname(target)
    try:
        with NamedTemporaryFile(dir=folder, prefix=".rigctl-", delete=False) as draft:
            try:
                yield draft
                draft.flush()
                os.fsync(draft.fileno())
                os.replace(draft.name, target)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft.name)
        sync(folder)
    except OSError as error:
        raise invalid(f"cannot write {path}: {error.strerror}") from None


def sync(path: str) -> None:
    """Make a file's contents, or a folder's names, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
