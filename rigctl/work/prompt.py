"""What a command reads on standard input."""

from pathlib import Path

from msgspec import json

from rigctl.api.item import Item


def prompt_for(item: Item, task: str | None, artifacts: Path) -> str:
    """The pool's prompt, the row's body, then whatever else a fresh process must know."""
    data = item.data
    if isinstance(data, dict) and data.get("body") == item.body:
        data = {name: value for name, value in data.items() if name != "body"}
    encoded = None if data in (None, {}) else json.encode(data).decode()
    more = {
        "Summary": None
        if item.summary.rstrip("…") in " ".join(item.body.split())
        else item.summary,
        "Data": None if item.body in (data, encoded) else encoded,
        "Settings": json.encode(item.settings).decode() if item.settings else None,
        f"Required, as files in {artifacts}": " ".join(map(str, item.requires)),
        "The last attempt failed": item.error,
        "A person was asked": item.decision and item.question,
        "A person decided": item.decision,
        "Continue with": item.continuation,
    }
    parts = [task, item.body, *(f"{name}: {text}" for name, text in more.items() if text)]
    return "\n\n".join(part.rstrip("\n") for part in parts if part) + "\n"
