"""The store's SQL, which is written once, in PostgreSQL's words."""

import re
from functools import lru_cache
from typing import Any

from msgspec import json

from rigd.store.catalog import tables
from rigd.store.engine import Params, Row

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


def rows_for(verb: str, rows: list[Row]) -> bytes:
    return json.encode({row[-1]: row for row in rows} if verb == "update" else rows)


@lru_cache(maxsize=1024)
def write(verb: str, table: str, columns: tuple[str, ...]) -> str:
    """One statement for a whole `Write`. Its one parameter is what `rows_for` gives."""
    [known] = (each.columns for each in tables() if each.name == table)
    types = {column.name: "text" if column.is_text else "bigint" for column in known}
    rows = "jsonb_array_elements($1::jsonb) AS given"
    values = [f"(given ->> {n})::{types[column]}" for n, column in enumerate(columns)]
    if verb == "delete":
        return f"DELETE FROM {table} WHERE id = ANY (ARRAY(SELECT {values[0]} FROM {rows}))"
    if verb == "update":
        # Not a join, which is planned as a scan of the table if it was small when last analysed.
        own = f"(SELECT $1::jsonb -> {table}.id AS given OFFSET 0) AS own"
        return (
            f"UPDATE {table} SET ({', '.join(columns[:-1])}) = "
            f"(SELECT {', '.join(values[:-1])} FROM {own}) "
            "WHERE id = ANY (ARRAY(SELECT jsonb_object_keys($1::jsonb)))"
        )
    sql = f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(values)} FROM {rows}"
    if verb == "upsert":
        fresh = ", ".join(f"{c} = excluded.{c}" for c in columns if c != "id")
        sql += f" ON CONFLICT (id) DO UPDATE SET {fresh}"
    return sql
