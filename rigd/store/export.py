"""A whole store as JSON Lines, the same from either engine.

After a `Header`, each table is an `Opening`, one array for each row, and a `Closing`.
"""

from collections.abc import AsyncIterator, Iterator
from hashlib import sha256
from typing import IO, Annotated, Any

from msgspec import Meta, Struct, json

from rigctl import __version__
from rigctl.errors import Invalid
from rigd.store import migrations
from rigd.store.catalog import Table, tables
from rigd.store.engine import Read, Row

FORMAT = "rigd-export"
PAGE_ROWS = 2000
PAGE_BYTES = 4 << 20
LONGEST_LINE = 256 << 20
Integer = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]

_encode_lines = json.Encoder().encode_lines


class Header(Struct):
    format: str
    store_format: int
    rigd: str
    rows: int


class Opening(Struct):
    table: str
    columns: tuple[str, ...]


class Closing(Struct):
    sha256: str  # of the table's rows as they are written here, so line endings may change


async def write(read: Read) -> AsyncIterator[bytes]:
    """The export of a snapshot, in pieces."""
    counts = [await read(f"SELECT count(*) FROM {table.name}", {}) for table in tables()]
    total = sum(count for [(count,)] in counts)
    yield _encode_lines([Header(FORMAT, migrations.latest(), __version__, total)])
    for table in tables():
        yield _encode_lines([Opening(table.name, table.names)])
        digest = sha256()
        async for rows in _pages(read, table):
            lines = _encode_lines(rows)
            digest.update(lines)
            yield lines
        yield _encode_lines([Closing(digest.hexdigest())])


async def _pages(read: Read, table: Table) -> AsyncIterator[list[Row]]:
    """A row may hold megabytes, so rows are measured before they are fetched."""
    key = ", ".join(table.key)
    lengths = [f"coalesce(length({c.name}), 0)" for c in table.columns if c.is_text]
    last: dict[str, Any] = {}

    async def fetch(what: str, limit: int) -> list[Row]:
        beyond = f"WHERE ({key}) > ({', '.join(f':{name}' for name in last)})" if last else ""
        sql = f"SELECT {what} FROM {table.name} {beyond} ORDER BY {key} LIMIT :page_rows"
        return await read(sql, last | {"page_rows": limit})

    while sizes := await fetch(" + ".join([*lengths, "0"]), PAGE_ROWS):
        count = weight = 0
        for position, (size,) in enumerate(sizes, 1):
            count, weight = count + 1, weight + size
            if weight >= PAGE_BYTES or position == len(sizes):
                rows = await fetch(", ".join(table.names), count)
                last = {name: rows[-1][table.names.index(name)] for name in table.key}
                count = weight = 0
                yield rows


class Reader:
    """Reads an export from its start, and refuses one that is not whole."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file = file
        self._name = name
        self._number = 0
        file.seek(0)
        self.header = self._header()

    def pages(self) -> Iterator[tuple[Table, list[Row]]]:
        for table in tables():
            yield from ((table, rows) for rows in self._rows(table))
        if self._line():
            raise self._refusal(f"goes on past the export's end, at line {self._number}")

    def _header(self) -> Header:
        try:
            header = json.decode(self._line(), type=Header)
        except ValueError:
            header = None
        if header is None or header.format != FORMAT:
            raise self._refusal("is not a rigd export", "give a file that rigctl export wrote")
        if header.store_format != migrations.latest():
            raise self._refusal(
                f"has store format {header.store_format}, from rigd {header.rigd[:20]}, and "
                f"rigd {__version__} imports format {migrations.latest()}",
                "import it with the version that wrote it",
            )
        return header

    def _rows(self, table: Table) -> Iterator[list[Row]]:
        opening = self._parse(self._line(), json.Decoder(Opening), table)
        if opening != Opening(table.name, table.names):
            raise self._refusal(f"is damaged: line {self._number} should open table {table.name}")
        kinds: list[Any] = [(str if c.is_text else Integer, c.required) for c in table.columns]
        shape: Any = tuple[*(kind if required else kind | None for kind, required in kinds)]  # type: ignore[misc]
        decoder, digest, first = json.Decoder(shape), sha256(), self._number
        rows: list[Row] = []
        weight = 0
        while (line := self._line()).startswith(b"["):
            rows.append(self._parse(line, decoder, table))
            weight += len(line)
            if len(rows) == PAGE_ROWS or weight >= PAGE_BYTES:
                digest.update(_encode_lines(rows))
                yield rows
                rows, weight = [], 0
        digest.update(_encode_lines(rows))
        if self._parse(line, json.Decoder(Closing), table).sha256 != digest.hexdigest():
            where = f"table {table.name} (lines {first} to {self._number})"
            raise self._refusal(f"is damaged: {where} does not match its checksum")
        if rows:
            yield rows

    def _line(self) -> bytes:
        """The next line that is not blank, or nothing at the end."""
        while line := self._file.readline(LONGEST_LINE):
            self._number += 1
            if line := line.strip():
                return line
        return b""

    def _parse[T](self, line: bytes, decoder: json.Decoder[T], table: Table) -> T:
        try:
            return decoder.decode(line)
        except ValueError as error:
            where = f"line {self._number}, in table {table.name}"
            if not self._line():
                raise self._refusal(f"is cut short: it ends at {where}") from None
            raise self._refusal(f"is damaged at {where}: {error}") from None

    def _refusal(self, what: str, hint: str = "nothing was imported; export it again") -> Invalid:
        return Invalid("bad_export", f"{self._name} {what}", hint)
