"""The base of everything that has a table."""

from typing import ClassVar

from msgspec import Struct

NOUNS: dict[str, type[Record]] = {}


class Record(Struct, gc=False):
    """One row of the table named `table`, with a field for each column.

    Fields hold text, integers or None, which both engines treat alike: times are milliseconds
    since 1970, and lists and objects are JSON text. A field's default is its column's default.
    """

    table: ClassVar[str]
    # Whether events record its changes. Tables that are not chained are soft as a whole.
    chained: ClassVar[bool] = True
    # Fields that users write freely. The chain covers a salted digest of them, not the text.
    free_text: ClassVar[frozenset[str]] = frozenset()
    # Fields that change with no event: signs of life, and what is derived for an index.
    soft: ClassVar[frozenset[str]] = frozenset()

    id: str

    def __init_subclass__(cls) -> None:
        NOUNS[cls.table] = cls

    @classmethod
    def columns(cls) -> str:
        return ", ".join(cls.__struct_fields__)

    def worth_caching(self) -> bool:
        return True
