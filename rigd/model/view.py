"""A custom view."""

from rigd.model.record import Record

NO_BASELINE = ""


class CustomView(Record):
    table = "custom_view"
    free_text = frozenset({"defaults", "definition"})
    soft = frozenset({"unheard", "failing", "seen"})

    name: str = ""
    author: str = ""
    notify: str | None = None
    notify_rig: str | None = None  # its `:rig` when it is run for `notify`
    updated_at: int = 0
    unheard: int = 0  # how many new values its outstanding notice counts
    failing: int = 0  # whether its author has been told that it cannot be run
    defaults: str = "{}"
    definition: str = ""
    seen: str | None = None  # digests of the ids that it last gave, or NO_BASELINE

    def worth_caching(self) -> bool:
        return False


def view_id(name: str) -> str:
    return f"view:{name.lower()}"
