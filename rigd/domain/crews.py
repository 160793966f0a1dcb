"""Which seat a runner's commands act as."""

from rigctl.api.pool import Crew, Enlist, PoolApi
from rigctl.errors import Denied, invalid
from rigd.domain import pools, seats
from rigd.domain.rules import rule
from rigd.store.tx import Tx

SUFFIX = "-worker"
LONGEST_NAME = 64


@rule(PoolApi.enlist)
def enlist(tx: Tx, request: Enlist) -> Crew:
    """Never as a person, or a command could open a person's gate."""
    caller = tx.caller
    source = tx.roster.recognise(request.name, request.rig or caller.rig)
    is_pool = source.kind == "pool"
    if source.kind == "human":
        raise invalid(f"{source.id} is a person, and a command cannot stand in for one")
    if caller.kind == "agent":
        if is_pool:
            pools.require_member(caller, source, "work for")
        elif source.id != caller.seat:
            raise Denied(
                "not_destination", f"only {source.id} works on its rows, and you are {caller.seat}"
            )
        return Crew(source.id, is_pool, caller.seat)
    if caller.token:
        raise Denied(
            "denied",
            "the commands would inherit a person's token",
            "run it with an agent's: rigctl token issue --seat SEAT --scope work",
        )
    if not is_pool:
        return Crew(source.id, False, source.id)
    name = source.id.partition("@")[0][: LONGEST_NAME - len(SUFFIX)]
    return Crew(source.id, True, seats.ensure(tx, f"{name}{SUFFIX}@{source.rig}", "agent").id)
