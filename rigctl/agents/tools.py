"""The MCP tools, generated from the contract.

Every session pays for the list in tokens. So the everyday operations are tools that show their
everyday fields, and `help` and `call` reach the rest.
"""

from typing import Any

from msgspec import json

from rigctl.api import operations
from rigctl.api.base import AnyOp, fields_of

Schema = dict[str, Any]

# A tool's operation, and the fields that its schema shows. It accepts the others too.
EVERYDAY = {
    "brief": ("notice.brief", ""),
    "wait": ("notice.wait", "timeout"),
    "ack": ("notice.ack", "ids"),
    "create": ("queue.create", "destination body summary priority tier after parent"),
    "claim": ("queue.claim", "id next from wait"),
    "list": ("queue.list", "owned all search cursor"),
    "show": ("queue.show", "id full"),
    "update": ("queue.update", "id note"),
    "complete": ("queue.complete", "id note result"),
    "fail": ("queue.fail", "id error retry"),
    "handoff": ("queue.handoff", "id to note"),
    "block": ("queue.block", "id on continuation wake_after summary evidence_ref option"),
    "emit": ("stream.emit", "body hint_destination"),
    "verdict": ("queue.verdict", "id outcome digest note"),
    "put_artifact": ("artifact.put", "id name"),
    "seats": ("seat.list", ""),
}
# The server runs outside the agent's sandbox, so this is a list of what is allowed: nothing that
# reads a file, runs a program of the caller's choice, or administers the daemon.
OTHERS = {
    "queue": "unclaim heartbeat unblock cancel fallback requeue transitions whoami fanout tree "
    "check inbox-drop inbox-pending inbox-show inbox-absorb inbox-deny inbox-read outbox-list",
    "artifact": "get list",
    "notice": "list trail",
    "pool": "status list add budget-add",
    "stream": "list show archive",
    "project": "lease-acquire lease-heartbeat lease-release classify",
    "view": "list show",
    "watchdog": "register list stop",
}
# Where an operation's own help speaks of the command line, or says too little for a first use.
DESCRIPTIONS = {
    "wait": "Wait for new notices (50s unless told, 9m at most). No items means none came.",
    "update": "Add a note to any row; its owner is told.",
    "handoff": "Close your row and open the next for another seat, whose claim shows your note.",
    "block": "Park your row until it wakes. To ask a person, give on=human, summary and "
    "evidence_ref. An external wait needs wake_after.",
    "put_artifact": "Put text on a row as evidence, and run the checks that its name requires.",
}
HIDDEN = ("force", "looked")  # for people, and for the client itself
TEXT = {"text": {"type": "string", "description": "The artifact's content."}}


def offered() -> dict[str, AnyOp]:
    """The operations that an agent may reach, by name."""
    names = [name for name, _ in EVERYDAY.values()]
    names += [f"{group}.{verb}" for group, verbs in OTHERS.items() for verb in verbs.split()]
    known = operations()
    return {name: known[name] for name in names}


def _simple(schema: Schema) -> Schema:
    """One plain type in place of a union, which not every client can pass to its model."""
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    first = next((each for each in choices if each.get("type") == "string"), None)
    simple = {**(first or (choices[0] if choices else {})), **schema}
    simple.pop("anyOf", None)
    if simple.get("default") in (None, False):
        simple.pop("default", None)
    if "items" in simple:
        simple["items"] = _simple(simple["items"])
    return simple


def schema_of(op: AnyOp, names: list[str] | None = None) -> Schema:
    """The schema of a request, or of the named fields of it."""
    [reference], definitions = json.schema_components([op.request])
    whole = definitions.pop(reference["$ref"].rpartition("/")[2])
    if names is None:
        names = [field.name for field in fields_of(op.request) if field.name not in HIDDEN]
    else:
        definitions = {}
    properties = {name: _simple(whole["properties"][name]) for name in names}
    for field in fields_of(op.request):
        if field.form == "duration" and field.name in properties:
            properties[field.name]["description"] += " Such as 90s or 5m."
    schema = {"type": "object", "properties": properties}
    return schema | {
        key: value
        for key, value in (("required", whole.get("required")), ("$defs", definitions))
        if value
    }


def tools() -> list[Schema]:
    ops, found = offered(), []

    def add(name: str, description: str, schema: Schema, *, reads: bool) -> None:
        hints = {"annotations": {"read_only_hint": True}} if reads else {}
        found.append({"name": name, "description": description, "input_schema": schema} | hints)

    for name, (op_name, fields) in EVERYDAY.items():
        op = ops[op_name]
        schema = schema_of(op, fields.split())
        for field in schema["properties"].values():
            field["description"] = field["description"].replace("--", "")
        if name == "put_artifact":
            schema["properties"] |= TEXT
            schema["required"] = [*schema["required"], "text"]
        description = DESCRIPTIONS.get(name) or " ".join(op.help.partition("\n\n")[0].split())
        add(name, description, schema, reads=not op.writes)
    op_field = {"op": {"type": "string", "description": "Such as queue.cancel."}}
    listed = "; ".join(f"{group}: {verbs}" for group, verbs in OTHERS.items())
    asking = {"type": "object", "properties": op_field, "required": ["op"]}
    add("help", "Show every field of a tool, or of an operation of call.", asking, reads=True)
    calling = asking | {"properties": op_field | {"arguments": {"type": "object"}}}
    add("call", f"Run another operation, named GROUP.VERB. {listed}.", calling, reads=False)
    return found
