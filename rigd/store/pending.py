"""Changes that are decided but not yet written, merged so that each row is written once."""

from typing import Any, Literal

from rigd.store.engine import Row, Write

Verb = Literal["delete", "insert", "upsert", "update"]
# For an insert or an upsert, the values include the id.
Change = tuple[Verb, str, str, dict[str, Any]]
# A table whose rows are never changed, its columns, and a new row.
Append = tuple[str, tuple[str, ...], Row]


class Pending:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], tuple[Verb, dict[str, Any]]] = {}
        self._deleted: dict[str, list[Row]] = {}
        self._appended: dict[tuple[str, tuple[str, ...]], list[Row]] = {}

    def merge(self, changes: list[Change]) -> None:
        rows = self._rows
        for verb, table, id, values in changes:
            key = table, id
            if verb == "delete":
                if rows.pop(key, ("",))[0] != "insert":
                    self._deleted.setdefault(table, []).append((id,))
            elif key in rows:
                rows[key][1].update(values)
            else:
                rows[key] = verb, values

    def append(self, appends: list[Append]) -> None:
        for table, columns, row in appends:
            self._appended.setdefault((table, columns), []).append(row)

    def take(self) -> list[Write]:
        """Empty this into writes: deletions first, then one write per table and set of columns."""
        groups: dict[tuple[Verb, str, tuple[str, ...]], list[Row]] = {}
        for (table, id), (verb, values) in self._rows.items():
            if verb == "update":
                values["id"] = id
            groups.setdefault((verb, table, tuple(values)), []).append(tuple(values.values()))
        writes = [Write("delete", table, ("id",), ids) for table, ids in self._deleted.items()]
        writes += [Write(*shape, rows) for shape, rows in groups.items()]
        writes += [Write("insert", *shape, rows) for shape, rows in self._appended.items()]
        self._rows, self._deleted, self._appended = {}, {}, {}
        return writes
