"""An agent's turns, as its hooks report them: signs of life, and whether it should carry on."""

from zlib import crc32

from rigd.model.caller import Caller
from rigd.model.item import Item
from rigd.model.route import AgentSession
from rigd.store.tx import Tx

HOLDUPS = 3  # how often a stop is held up over the same state of the work
REMEMBERED = 60  # enough to see a worker go round in a circle, such as claim and unclaim
KEPT_FOR = 30 * 86_400_000


def id_of(caller: Caller) -> str:
    return f"{caller.seat} {caller.worker or ''}"


def note(tx: Tx, **fields: object) -> None:
    tx.put(AgentSession, id_of(tx.caller), {"used_at": tx.now, **fields})


def joined_pool(tx: Tx, item: Item) -> None:
    """The caller has claimed a pool's row, so its stop hook will keep it on that pool."""
    if tx.caller.kind == "agent":
        note(tx, pool=item.destination, last_claim=item.id)


def begin(tx: Tx) -> None:
    note(tx, holdups="", brief_owed=0)
    tx.execute("DELETE FROM agent_session WHERE used_at < :old", old=tx.now - KEPT_FOR)


def may_hold_up(tx: Tx, state: str) -> bool:
    """The loop guard. No client's own cap can be relied on: Codex has none."""
    session = tx.get(AgentSession, id_of(tx.caller))
    earlier = session.holdups.split() if session else []
    checksum = f"{crc32(state.encode()):x}"
    if earlier.count(checksum) >= HOLDUPS:
        return False
    note(tx, holdups=" ".join([*earlier, checksum][-REMEMBERED:]))
    return True
