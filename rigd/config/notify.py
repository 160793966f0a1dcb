"""The `[notify]` table."""

from msgspec import Struct


class Notify(Struct, forbid_unknown_fields=True):
    pass
