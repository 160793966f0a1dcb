"""Where a pool's entries come from. Each function's result is the `items` of `pool.init`."""

import os
from pathlib import Path
from typing import Any

import msgspec

from rigctl.api import limits
from rigctl.api.base import Strict
from rigctl.errors import invalid
from rigctl.files import read_text
from rigctl.json_files import read_values
lazy from rigctl.checklist import Checklist

WRAPPERS = ("items", "tasks", "entries", "rows", "results", "data")
LITTER = ("thumbs.db", "desktop.ini")


def from_file(path: str) -> list[Any]:
    """The entries of a JSON array, or of JSON Lines."""
    values = read_values(path, "items")
    if len(values) > 1:
        return values
    [only] = values
    if isinstance(only, dict) and "id" not in only:
        for name, value in only.items():
            if isinstance(value, list) and (name in WRAPPERS or len(only) == 1):
                raise invalid(
                    f"items: {path} is one object, with a list under {name!r}",
                    "give that list alone; or if the object is the one entry, put it in [ ]",
                )
    return only if isinstance(only, list) else values


def from_checklist(path: str) -> list[Any]:
    """The unticked tasks of a Markdown file, in order."""
    checklist = Checklist(read_text(path, "checkbox", limits.REQUEST))
    if missed := checklist.near_misses():
        raise invalid(
            f"checkbox: line {missed[0]} of {path} has a box, but Markdown reads no task there",
            "write it as '- [ ] text' in a list, or if it is an example, put it in a code fence",
        )
    if not checklist.tasks:
        raise invalid(f"checkbox: {path} has no task list", "write each task as '- [ ] text'")
    return list(checklist.entries())


def from_folder(path: str, glob: str | None = None) -> list[Any]:
    """The files of a folder and of the folders in it, by name. Hidden ones are left out."""
    root = Path(os.path.abspath(path))
    pattern = Path(glob or "**/*")
    if pattern.is_absolute() or ".." in pattern.parts:
        raise invalid(f"glob: {glob!r} must stay within the folder")

    def refuse(error: OSError) -> None:
        raise invalid(f"folder: cannot read {error.filename}: {error.strerror}")

    # `Path.glob` passes over what it cannot read, so it only chooses among the files found here.
    try:
        chosen = set(root.glob(glob)) if glob else None
    except ValueError as error:
        raise invalid(f"glob: {error}") from None
    found = []
    for folder, subfolders, names in os.walk(root, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += [Path(folder, n) for n in names if n[0] != "." and n.lower() not in LITTER]
    entries = []
    for file in sorted(found if chosen is None else chosen.intersection(found)):
        try:
            whole, name = (os.fsencode(p).decode() for p in (file, file.relative_to(root)))
        except UnicodeDecodeError:
            raise invalid(f"folder: the name {str(file)!a} is not UTF-8", "rename it") from None
        entries.append({"id": whole, "name": name, "body": whole})
    return entries


class Inline(Strict, tag_field="source", tag="inline"):
    items: list[Any]


class File(Strict, tag_field="source", tag="file"):
    path: str


class Checkbox(File, tag="checkbox"):
    pass


class Folder(File, tag="folder"):
    glob: str | None = None


def from_spec(spec: str) -> list[Any]:
    """The entries that JSON such as `{"source": "folder", "path": "docs"}` describes."""
    try:
        source = msgspec.json.decode(spec, type=Inline | File | Checkbox | Folder)
    except (ValueError, RecursionError) as error:
        raise invalid(
            f"source: {error}",
            'write {"source": "inline", "items": […]}, or file, checkbox or folder with a "path"',
        ) from None
    if isinstance(source, Inline):
        return source.items
    if isinstance(source, Folder):
        return from_folder(source.path, source.glob)
    return (from_checklist if isinstance(source, Checkbox) else from_file)(source.path)
