"""The store's SQL, which is written once, in PostgreSQL's words."""

import re
from functools import lru_cache
from typing import Any

from rigd.store.engine import Params

# Quoted text and comments come first, so that nothing inside them is taken for a parameter.
TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|::"""
    r"|(?P<negated>\bNOT\s+)?\bIN\s*\(\s*SELECT\s+value\s+FROM\s+each\(:(?P<among>\w+)\)\s*\)"
    r"|\beach\(:(?P<each>\w+)\)"
    r"|:(?P<name>[A-Za-z_]\w*)"
    r"|(?P<integer>\bAS\s+INTEGER\b)",
    re.DOTALL,
)
NULL, EMPTY = "NULL", "'{}'"


def schema(script: str) -> str:
    """Integers have 64 bits and text sorts by its bytes, as in SQLite."""
    script = re.sub(r"\bINTEGER\b", "BIGINT", script)
    return re.sub(r"(?<!AS )\bTEXT\b", 'TEXT COLLATE "C"', script)


def bind(sql: str, params: Params) -> tuple[str, list[Any]]:
    """The statement with numbered parameters, each typed as its value is, and those values."""
    text, names = _numbered(sql, tuple((name, _type(value)) for name, value in params.items()))
    values = [params[name] for name in names]
    return text, [int(value) if isinstance(value, bool) else value for value in values]


def _type(value: Any) -> str:
    if value is None:
        return NULL
    if isinstance(value, int):  # functions such as substr take no bigint
        return "integer" if abs(value) < 1 << 31 else "bigint"
    if isinstance(value, list):
        return EMPTY if not value else "bigint[]" if isinstance(value[0], int) else "text[]"
    return "float8" if isinstance(value, float) else "text"


@lru_cache(maxsize=1024)
def _numbered(sql: str, typed: tuple[tuple[str, str], ...]) -> tuple[str, list[str]]:
    types = dict(typed)
    names: list[str] = []

    def parameter(name: str) -> str:
        if types[name] in (NULL, EMPTY):  # these take their type from where they stand
            return types[name]
        if name not in names:
            names.append(name)
        return f"${names.index(name) + 1}::{types[name]}"

    def translate(token: re.Match[str]) -> str:
        if token["among"]:
            return f"{'<> ALL' if token['negated'] else '= ANY'} ({parameter(token['among'])})"
        if token["each"]:
            entries = parameter(token["each"]).replace(EMPTY, f"{EMPTY}::text[]")
            return f"unnest({entries}) AS value"
        if token["name"]:
            return parameter(token["name"])
        return "AS BIGINT" if token["integer"] else token[0]

    return TOKEN.sub(translate, sql), names
