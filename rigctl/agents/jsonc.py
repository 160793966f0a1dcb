"""Editing JSON that may have comments, so that all else stays as its owner wrote it."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Path = Sequence[str | int]

STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
TOKEN = re.compile(r"[^\s,:]")
_decode = json.JSONDecoder().raw_decode


class Member(NamedTuple):
    key: str | int
    start: int
    value: int  # where that starts
    end: int


def _bare(text: str) -> str:
    """The text with its comments blanked, and every position kept."""
    return STRING_OR_COMMENT.sub(lambda m: m[1] or re.sub(r"[^\r\n]", " ", m[0]), text)


def load(text: str) -> Any:
    return json.loads(_bare(text))


def _next(bare: str, position: int) -> int:
    found = TOKEN.search(bare, position)
    assert found
    return found.start()


def _container(bare: str, path: Path) -> tuple[int, list[Member], int]:
    """Where the object or array at a path opens, its members, and where it closes."""
    opening = _member(_container(bare, path[:-1])[1], path[-1]).value if path else _next(bare, 0)
    members: list[Member] = []
    position = _next(bare, opening + 1)
    while bare[position] not in "]}":
        key, value = len(members), position
        if bare[opening] == "{":
            key, after_key = _decode(bare, position)
            value = _next(bare, after_key)
        members.append(Member(key, position, value, _decode(bare, value)[1]))
        position = _next(bare, members[-1].end)
    return opening, members, position


def _member(members: list[Member], key: str | int) -> Member:
    return next(each for each in reversed(members) if each.key == key)  # of twins, the last counts


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _written(text: str, value: Any, indent: str, step: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", _newline(text) + indent)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _step(text: str) -> str:
    found = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    return found[0] if found else "  "


def add(text: str, path: Path, key: str | None, value: Any) -> str:
    """Add a last member to the object at a path, or with no key, to the array."""
    opening, members, closing = _container(_bare(text), path)
    outer, step, newline = _indent_at(text, opening), _step(text), _newline(text)
    label = "" if key is None else f"{json.dumps(key)}: "
    member = newline + outer + step + label + _written(text, value, outer + step, step)
    end = len(text[:closing].rstrip())  # past any comment, which stays with what it follows
    if not members:
        return text[:end] + member + newline + outer + text[closing:]
    last = members[-1].end
    return f"{text[:last]},{text[last:end]}{member}{text[end:]}"


def replace(text: str, path: Path, value: Any) -> str:
    member = _member(_container(_bare(text), path[:-1])[1], path[-1])
    written = _written(text, value, _indent_at(text, member.start), _step(text))
    return text[: member.value] + written + text[member.end :]


def remove(text: str, path: Path) -> str:
    """Remove a member. That undoes `add` exactly."""
    bare = _bare(text)
    opening, members, closing = _container(bare, path[:-1])
    member = _member(members, path[-1])
    start, end = len(text[: member.start].rstrip()), member.end
    after_comment = _bare(text[:start] + "x")[-1] != "x"
    if after_comment and not re.match(r",?[ \t]*[\r\n]", text[end:]):
        start = member.start  # the line break ends a comment, so it must stay
    if member is not members[-1]:
        comma = bare.index(",", end)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if len(members) > 1:
        comma = bare.index(",", members[-2].end)
        return text[:comma] + text[comma + 1 : start] + text[end:]
    is_bare = start == opening + 1 and not text[end:closing].strip()
    return text[:start] + text[closing if is_bare else end :]


def has_comments(text: str, path: Path) -> bool:
    bare = _bare(text)
    opening, _, closing = _container(bare, path)
    return bare[opening:closing] != text[opening:closing]
