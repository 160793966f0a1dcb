"""`rigctl setup`: putting rigd into a client's settings, and taking it out, and nothing else."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import Struct
from tomlkit.exceptions import TOMLKitError

from rigctl.agents import jsonc
from rigctl.agents.clients import AgentClient
from rigctl.errors import Conflict, invalid
from rigctl.saving import saved

NAME = "rig"
OUR_HOOK = re.compile(r"""(^|/)rig-hook['"]? [a-z]+( \|\| true)?$""")
OUR_SKILL = "Written by rigctl setup"
BOM = "\ufeff"


class Change(Struct):
    """`action` is `create`, `update`, `delete` or `keep`. `entries` are rigd's part of the file."""

    path: str
    action: str
    entries: list[str]


class Draft(Struct):
    before: str | None  # None where there is no file
    text: str
    entries: list[str] = []


def _expect(value: Any, kind: type, name: str) -> Any:
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"{name} should be {'a list' if kind is list else 'a table of settings'}")
    return kind() if value is None else value


def _at(text: str, path: jsonc.Path, kind: type = dict) -> Any:
    value = _expect(jsonc.load(text), dict, "the file")
    for depth, key in enumerate(path, 1):
        value = _expect(value.get(key), kind if depth == len(path) else dict, str(key))
    return value


def _add(text: str, path: list[str], key: str | None, value: Any) -> str:
    """Add a member, and whatever is missing of the path to it."""
    if path and _at(text, path[:-1]).get(path[-1]) is None:
        whole = [value] if key is None else {key: value}
        if path[-1] in _at(text, path[:-1]):
            return jsonc.replace(text, path, whole)
        return _add(text, path[:-1], path[-1], whole)
    return jsonc.add(text, path, key, value)


def _remove(text: str, path: list[Any], kinds: tuple[type, ...]) -> str:
    """Remove a member, and the containers of these kinds, innermost first, that it leaves empty."""
    text = jsonc.remove(text, path)
    if kinds and not _at(text, path[:-1], kinds[0]) and not jsonc.has_comments(text, path[:-1]):
        return _remove(text, path[:-1], kinds[1:])
    return text


def _our_hooks(text: str) -> list[tuple[str, int, int, dict[str, Any]]]:
    """Each of our handlers: its event, its group's place and its own, and the group."""
    return [
        (event, place, inner, group)
        for event, groups in _at(text, ["hooks"]).items()
        for place, group in enumerate(groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for inner, handler in enumerate(group["hooks"])
        if isinstance(handler, dict) and OUR_HOOK.search(str(handler.get("command")))
    ]


def _edit_hooks(wanted: dict[str, dict[str, Any]], text: str) -> str:
    text = text if text.strip() else "{}\n"
    present = {(event, place): group for event, place, _, group in _our_hooks(text)}
    if len(present) == len(wanted) and {e: g for (e, _), g in present.items()} == wanted:
        return text
    while ours := _our_hooks(text):
        event, place, inner, group = ours[-1]
        if len(group["hooks"]) > 1:
            text = jsonc.remove(text, ["hooks", event, place, "hooks", inner])
        else:
            text = _remove(text, ["hooks", event, place], (list, dict))
    for event, group in wanted.items():
        _at(text, ["hooks", event], list)
        text = _add(text, ["hooks", event], None, group)
    return text


def _is_ours(server: Any, wanted: dict[str, Any] | None) -> bool:
    """Whether there is a server of our name, and it is rigd's."""
    ours = isinstance(server, dict) and os.path.basename(str(server.get("command"))) == "rigctl"
    if server is not None and wanted and not ours:
        raise FileExistsError(f"it has an MCP server named {NAME} that is not rigd's")
    return ours


def _merged(present: Any, wanted: Any) -> Any:
    """What the user has added to our entry, such as a variable, stays."""
    if isinstance(present, dict) and isinstance(wanted, dict):
        return {**present, **{key: _merged(present.get(key), wanted[key]) for key in wanted}}
    if isinstance(present, list) and isinstance(wanted, list):
        return [*present, *(each for each in wanted if each not in present)]
    return wanted


def _edit_json_server(wanted: dict[str, Any] | None, text: str) -> str:
    text, path = text if text.strip() else "{}\n", ["mcpServers", NAME]
    present = _at(text, path[:1]).get(NAME)
    if not _is_ours(present, wanted):
        return _add(text, path[:1], NAME, wanted) if wanted else text
    if not wanted:
        return _remove(text, path, (dict,))
    for key, value in _merged(present, wanted).items():
        if key not in present:
            text = jsonc.add(text, path, key, value)
        elif value != present[key]:
            text = jsonc.replace(text, [*path, key], value)
    return text


def _edit_toml_server(wanted: dict[str, Any] | None, text: str) -> str:
    document: Any = tomlkit.parse(text)
    present = _expect(document.unwrap().get("mcp_servers"), dict, "mcp_servers").get(NAME)
    if _is_ours(present, wanted):
        if wanted:
            for key, value in _merged(present, wanted).items():
                if value != present.get(key):
                    document["mcp_servers"][NAME][key] = value
            return tomlkit.dumps(document)
        return _without_table(text, document)
    if not wanted:
        return text
    if isinstance(document.get("mcp_servers"), tomlkit.items.InlineTable):
        document["mcp_servers"][NAME] = wanted
        return tomlkit.dumps(document)
    table = tomlkit.dumps({"mcp_servers": {NAME: wanted}})
    text += ("\n" * bool(text) + table).replace("\n", "\r\n" if "\r\n" in text else "\n")
    tomlkit.parse(text)
    return text


def _without_table(text: str, document: Any) -> str:
    # tomlkit counts the comments above the next table as the end of this one, and would drop them.
    ours = rf"(\r?\n)?^\[mcp_servers\.{NAME}(\.[\w.-]+)?\][^\n]*(\n[ \t]*[^\s#\[][^\n]*)*\n?"
    cut = re.sub(ours, "", text, flags=re.MULTILINE)
    del document["mcp_servers"][NAME]
    with suppress(TOMLKitError):
        nothing: dict[str, Any] = {"mcp_servers": {}}
        if nothing | tomlkit.parse(cut).unwrap() == nothing | document.unwrap():
            return cut
    return tomlkit.dumps(document)


def _edit_skill(wanted: str, text: str) -> str:
    if text.strip() and OUR_SKILL not in text:
        if wanted:
            raise FileExistsError("it is a skill that rigctl setup did not write")
        return text
    return wanted


def _read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None


def _drafts(client: AgentClient, *, remove: bool) -> dict[Path, Draft]:
    """Every file's new text. All are worked out before any is written."""
    drafts: dict[Path, Draft] = {}

    def edit(path: Path, change: Callable[[str], str], entries: list[str]) -> None:
        try:
            if path not in drafts:
                drafts[path] = Draft(before := _read(path), before or "")
            draft = drafts[path]
            if draft.text.strip() or not remove:
                mark = BOM if draft.text.startswith(BOM) else ""
                draft.text = mark + change(draft.text.removeprefix(BOM))
            draft.entries += entries
        except FileExistsError as error:
            raise Conflict(
                "name_taken", f"{path}: {error}", "rename that, then try again"
            ) from None
        except (OSError, ValueError, TOMLKitError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            cause = "it is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else cause
            raise invalid(f"{path}: {cause}", "nothing was changed; correct it first") from None

    handlers = [(event, h) for event, group in client.hooks.items() for h in group["hooks"]]
    hooks = [f"hook {event}: {handler['command']}" for event, handler in handlers]
    edit(client.hooks_file, partial(_edit_hooks, {} if remove else client.hooks), hooks)
    is_toml = client.server_file.suffix == ".toml"
    server = partial(
        _edit_toml_server if is_toml else _edit_json_server, None if remove else client.server
    )
    edit(client.server_file, server, [f"MCP server {NAME}: {client.server['command']} mcp"])
    skill = "" if remove else files("rigctl.agents").joinpath("SKILL.md").read_text("utf-8")
    edit(client.skill_file, partial(_edit_skill, skill), [f"skill {NAME}"])
    return drafts


def _action(path: Path, draft: Draft) -> str:
    if draft.text == (draft.before or ""):
        return "keep"
    if draft.text.strip() in ("", "{}") and not path.is_symlink():
        return "delete"
    return "create" if draft.before is None else "update"


def _write(path: Path, action: str, text: str) -> None:
    if action == "delete":
        path.unlink()
        with suppress(OSError):  # the skill's folders, if that leaves them empty
            for folder in path.parents[:2] if path.suffix == ".md" else ():
                folder.rmdir()
        return
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with saved(str(path), force=True) as file:
        if action == "update":
            os.fchmod(file.fileno(), path.stat().st_mode & 0o7777)
        file.write(text.encode())


def set_up(client: AgentClient, *, remove: bool, dry_run: bool) -> list[Change]:
    changes = []
    for path, draft in _drafts(client, remove=remove).items():
        action = _action(path, draft)
        if action != "keep" and not dry_run:
            try:
                _write(path, action, draft.text)
            except OSError as error:
                raise invalid(f"cannot write {path}: {error.strerror}") from None
        changes.append(Change(str(path), action, draft.entries))
    return changes
