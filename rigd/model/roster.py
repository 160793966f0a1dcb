"""The seats of a store, and how the names that people type resolve to them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from rigctl.errors import Invalid, NotFound, invalid
from rigd.model.seat import HOST, HUMAN, Seat

WORD = "[a-z0-9][a-z0-9._-]{0,63}"
DEFAULT_RIG = "main"


class Roster(dict[str, Seat]):
    def __init__(self, seats: Iterable[Seat], seq: int) -> None:
        super().__init__((seat.id, seat) for seat in seats)
        self.seq = seq

    def rigs(self) -> list[str]:
        return sorted({seat.rig for seat in self.values() if not seat.retired_to} - {HOST})

    def known_rig(self, rig: str) -> str:
        """A rig named in a read. A misspelt one must not look like an empty one."""
        rig = rig.lower()
        if any(seat.rig == rig for seat in self.values()) or rig == DEFAULT_RIG:
            return rig
        raise NotFound(
            "unknown_rig", f"there is no rig {rig}", f"rigs: {', '.join(self.rigs()) or 'none'}"
        )

    def only_rig(self) -> str:
        """The rig for a write by someone who has none of their own."""
        rigs = self.rigs() or [DEFAULT_RIG]
        if len(rigs) > 1:
            raise Invalid(
                "ambiguous_rig",
                f"there are several rigs: {', '.join(rigs)}",
                "name the seat as name@rig, or pass --rig",
            )
        return rigs[0]

    def qualify(self, name: str, rig: str | None) -> str:
        name = name.strip().lower()
        if name == "human":
            return HUMAN
        return name if "@" in name else f"{name}@{(rig or self.only_rig()).lower()}"

    def new_name(self, name: str, rig: str | None) -> str:
        full = self.qualify(name, rig)
        if not re.fullmatch(f"{WORD}@{WORD}", full):
            raise invalid(
                f"{full!r} is not a seat name",
                "write name@rig, each of up to 64 letters, digits, dots, dashes and underscores",
            )
        return full

    def resolve(self, name: str, rig: str | None, *, retired: bool = False) -> Seat:
        """The seat that `name` means in `rig`. `retired` admits one that has retired."""
        seat = self.get(name) or self.get(self.qualify(name, rig))
        if seat is None:
            raise self._unknown(self.qualify(name, rig))
        if seat.retired_to and not retired:
            heir = self.heir(seat.id).id
            raise NotFound("unknown_seat", f"{seat.id} has retired", f"its work went to {heir}")
        return seat

    def recognise(self, name: str, rig: str | None, *, retired: bool = False) -> Seat:
        """Like `resolve`, but with no rig to go by, a bare name that only one rig has will do."""
        if rig is None and "@" not in name:
            prefix = f"{name.strip().lower()}@"
            matches = [full for full in self if full.startswith(prefix)]
            if len(matches) == 1:
                name = matches[0]
        return self.resolve(name, rig, retired=retired)

    def heir(self, name: str) -> Seat:
        """The seat itself, or whoever took over from it."""
        seat = self[name]
        while seat.retired_to:
            seat = self[seat.retired_to]
        return seat

    def _unknown(self, name: str) -> NotFound:
        active = [full for full, seat in self.items() if not seat.retired_to]
        near = get_close_matches(name, active, n=3, cutoff=0.6)
        guess = f"; did you mean {' or '.join(near)}?" if near else ""
        hint = "rigctl seat list -A"
        if re.fullmatch(f"{WORD}@{WORD}", name):
            hint += f", or to add it: rigctl seat add {name}"
        return NotFound("unknown_seat", f"there is no seat {name}{guess}", hint)
