"""Writes `schemas/` and `docs/reference.md` from the contract: `python -m rigctl.generate`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from msgspec import json

from rigctl import __version__
from rigctl.api import GROUPS, operations
from rigctl.api.base import AnyOp, fields_of
from rigctl.api.batch import Batch, BatchReply, ErrorReply, FeedEvent
from rigctl.api.stream import Observation
from rigctl.cli.commands import common_options
from rigctl.cli.tree import ALIASES, root

JSON = "application/json"
HEADERS = {
    "Rig-Seat": "The seat that is calling.",
    "Rig-Worker": "Which of the seat's processes is calling.",
    "Idempotency-Key": "A repeat of a write with the same key returns the first reply.",
}
FEEDS = {
    "events": (FeedEvent, "Follow the event log, from now or from the Last-Event-ID header."),
    "stream": (Observation, "Replay the stream and follow it, or resume from Last-Event-ID."),
}
INTRO = """\
# Reference

<!-- Generated from rigctl/api by `make generate`. -->

Every operation is a command, a route and a Python method: `rigctl queue create --evidence-ref X`,
`POST /v1/queue.create` with `{"evidence_ref": "X"}`, and `client.queue.create(evidence_ref="X")`.
[`schemas/`](../schemas) has the JSON of each request and reply.

An option of type TEXT or JSON that is marked † also has a `-file` twin, where `-` is stdin. Every
command takes these options, and each operation takes `--rig`; each write also takes `--key`.
"""


def _pretty(value: Any) -> str:
    return json.format(json.encode(value), indent=1).decode() + "\n"


def _components(types: list[Any], template: str) -> tuple[dict[Any, Any], dict[str, Any]]:
    refs, definitions = json.schema_components(types, ref_template=template)
    return dict(zip(types, refs, strict=True)), definitions


def group_schema(group: str, ops: list[AnyOp]) -> dict[str, Any]:
    refs, definitions = _components(
        [t for o in ops for t in (o.request, o.reply)], "#/$defs/{name}"
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"rigd {group} operations",
        "operations": {o.name: {"request": refs[o.request], "reply": refs[o.reply]} for o in ops},
        "$defs": definitions,
    }


def openapi(ops: list[AnyOp]) -> dict[str, Any]:
    types = [t for op in ops for t in (op.request, op.reply)]
    refs, definitions = _components(
        [*types, Batch, BatchReply, ErrorReply, FeedEvent, Observation],
        "#/components/schemas/{name}",
    )

    def content(kind: Any, media: str = JSON) -> dict[str, Any]:
        return {"content": {media: {"schema": refs[kind]}}}

    def route(name: str, help: str, reply: dict[str, Any], headers: list[str]) -> dict[str, Any]:
        return {
            "operationId": name,
            "description": inspect.cleandoc(help),
            "parameters": [{"$ref": f"#/components/parameters/{header}"} for header in headers],
            "responses": {
                "200": {"description": "The reply.", **reply},
                "default": {"$ref": "#/components/responses/Error"},
            },
        }

    def post(name: str, request: Any, reply: Any, *, writes: bool) -> dict[str, Any]:
        about = route(name, request.__doc__, content(reply), list(HEADERS)[: 2 + writes])
        return {"post": about | {"requestBody": {"required": True, **content(request)}}}

    paths = {f"/v1/{o.name}": post(o.name, o.request, o.reply, writes=o.writes) for o in ops}
    paths["/v1/batch"] = post("batch", Batch, BatchReply, writes=True)
    for name, (entry, about) in FEEDS.items():
        feed = content(entry, "text/event-stream")
        paths[f"/v1/{name}"] = {"get": route(name, about, feed, ["Rig-Seat"])}
    return {
        "openapi": "3.1.0",
        "info": {"title": "rigd", "version": __version__},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": definitions,
            "parameters": {
                name: {"name": name, "in": "header", "description": h, "schema": {"type": "string"}}
                for name, h in HEADERS.items()
            },
            "responses": {"Error": {"description": "A refusal.", **content(ErrorReply)}},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _commands(context: click.Context, path: list[str]) -> Iterator[tuple[list[str], click.Context]]:
    command = context.command
    if not isinstance(command, click.Group):
        yield path, context
        return
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        if child and (path or name not in ALIASES):
            yield from _commands(click.Context(child, context, name), [*path, name])


def _option_table(params: list[click.Parameter], context: click.Context) -> list[str]:
    twins = {p.opts[0].removesuffix("-file") for p in params if "- is stdin" in _help(p)}
    rows = []
    for param in params:
        record = param.get_help_record(context) if isinstance(param, click.Option) else None
        if record and "- is stdin" not in _help(param):
            rows.append((f"`{record[0]}`{' †' * (param.opts[0] in twins)}", record[1]))
    return _table(rows)


def _help(param: click.Parameter) -> str:
    return getattr(param, "help", None) or ""


def _table(rows: list[tuple[str, str]]) -> list[str]:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return ["| Option | Meaning |", "|---|---|", *lines, ""] if lines else []


def reference(ops: dict[str, AnyOp]) -> str:
    top = click.Context(root(), info_name="rigctl")
    shared = {param.name for param in common_options()} | {"rig", "key"}
    short = {name: alias for alias, name in ALIASES.items()}
    lines, described = [INTRO, *_option_table(common_options(), top)], set()
    for path, context in _commands(top, []):
        name, command = ".".join(path), context.command
        op = ops.get(name) or ops.get(ALIASES.get(name, ""))
        if path[0] not in described:
            lines += [f"## {path[0]}", ""]
            lines += [GROUPS[path[0]][0], ""] if path[0] in GROUPS else []
        described |= {path[0], name}
        arguments = [p.make_metavar(context) for p in command.params if type(p) is click.Argument]
        usage = " ".join(["rigctl", *([short[name]] if name in short else path), *arguments])
        lines += [
            f"### `{usage}`",
            "",
            inspect.cleandoc(command.help or "").replace("\b\n", ""),
            "",
        ]
        if op:
            lines += [f"`POST /v1/{op.name}` · token scope `{op.scope}`", ""]
        lines += _option_table([p for p in command.params if p.name not in shared], context)
    lines += ["## Operations with no command of their own", ""]
    for op in (op for op in ops.values() if op.name not in described):
        lines += [f"### `POST /v1/{op.name}`", "", inspect.cleandoc(op.help), ""]
        fields = [f for f in fields_of(op.request) if f.name not in shared]
        lines += _table([(f"`{field.name}`", field.help) for field in fields])
    return "\n".join(lines)


def files() -> dict[str, str]:
    """Each generated file's text, by its path in a checkout."""
    ops = operations()
    found = {
        f"schemas/{group}.json": _pretty(group_schema(group, members))
        for group in GROUPS
        if (members := [op for op in ops.values() if op.group == group])
    }
    found["schemas/openapi.json"] = _pretty(openapi(list(ops.values())))
    found["docs/reference.md"] = reference(ops)
    return found


if __name__ == "__main__":
    for stale in Path("schemas").glob("*.json"):
        stale.unlink()
    for path, content in files().items():
        Path(path).write_text(content, "utf-8")
