"""Changes that are decided but not yet written, merged so that each row is written once."""

from collections import defaultdict
from typing import Any, Literal

from rigd.store.engine import Row, Write

Verb = Literal["delete", "insert", "upsert", "update"]
# For an insert or an upsert, the values include the id.
Change = tuple[Verb, str, str, dict[str, Any]]
# A table whose rows are never changed, its columns, and a new row.
Append = tuple[str, tuple[str, ...], Row]

JOINED_LENGTH = 32_000


class Joinable(tuple[str, ...]):
    """The columns of appended rows that end in a line of text.

    Neighbours that agree in their first two values are written as the first of them, with all
    their lines. One long row costs far less than many short ones, and compresses.
    """


class Pending:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.appends: list[Append] = []

    def take(self) -> list[Write]:
        """Empty this into writes: deletions first, then one write per table and set of columns."""
        rows: dict[tuple[str, str], Change] = {}
        groups: dict[tuple[Verb, str, tuple[str, ...]], list[Row]] = defaultdict(list)
        for change in self.changes:
            verb, table, id, values = change
            if verb == "delete":
                if rows.pop((table, id), change)[0] != "insert":
                    groups[verb, table, ("id",)].append((id,))
            elif (first := rows.setdefault((table, id), change)) is not change:
                first[3].update(values)
        for verb, table, id, values in rows.values():
            if verb == "update":
                values["id"] = id
            groups[verb, table, tuple(values)].append(tuple(values.values()))
        for table, columns, row in self.appends:
            groups["insert", table, columns].append(row)
        self.changes, self.appends = [], []
        return [
            Write(verb, table, columns, _joined(same) if type(columns) is Joinable else same)
            for (verb, table, columns), same in groups.items()
        ]


def _joined(rows: list[Row]) -> list[Row]:
    runs: list[tuple[Row, list[str]]] = []
    last, length = None, 0
    for row in rows:
        if row[:2] != last or length > JOINED_LENGTH:
            last, length = row[:2], 0
            runs.append((row[:-1], []))
        runs[-1][1].append(row[-1])
        length += len(row[-1])
    return [(*first, "\n".join(lines)) for first, lines in runs]
