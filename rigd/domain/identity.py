"""From what a request says of itself to a caller, and the powers that go with that."""

from rigctl.errors import Denied
from rigd.model.caller import Caller, Credentials
from rigd.model.roster import Roster
from rigd.model.seat import HUMAN


def identify(credentials: Credentials, roster: Roster, rig: str | None) -> Caller:
    """`rig` is the request's own, for a caller that names itself without one."""
    if credentials.seat is None:
        # Forgetting to say who you are must not grant a person's powers.
        person = credentials.terminal is not None
        seat, auth = roster[HUMAN], "terminal" if person else "unnamed"
    else:
        seat, auth = roster.recognise(credentials.seat, rig), "declared"
        person = seat.kind == "human"
    if seat.kind == "pool":
        raise Denied(
            "denied",
            f"{seat.id} is a pool, and nobody acts as a pool",
            f"as a seat of its rig: rigctl queue claim --next --from {seat.id}",
        )
    own_rig = None if seat.id == HUMAN else seat.rig
    return Caller(
        seat.id, seat.kind, own_rig, credentials.worker, auth, person, person, credentials.terminal
    )


def require_person(caller: Caller, what: str) -> None:
    if not caller.person:
        raise _powerless(caller, f"only a person may {what}")


def require_controller(caller: Caller, what: str) -> None:
    if not caller.controller:
        raise _powerless(caller, f"only a person or an admin token may {what}")


def _powerless(caller: Caller, message: str) -> Denied:
    if caller.auth == "unnamed":
        return Denied(
            "human_required",
            f"{message}, and you gave no seat and are not at a terminal",
            "if you are a person, add --as human",
        )
    return Denied("human_required", f"{message}, and you are {caller.seat}")
