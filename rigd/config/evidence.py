"""The `[runtimes]` and `[verifiers]` tables."""

from msgspec import Struct


class Runtime(Struct, forbid_unknown_fields=True):
    pass


class Verifier(Struct, forbid_unknown_fields=True):
    pass
