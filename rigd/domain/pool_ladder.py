"""A pool climbs the ladder as one, while it has ready rows and none of its work moves."""

from rigctl import money
from rigctl.api.pool import REMEDIES
from rigctl.durations import spell
from rigd.domain import notices, schedule
from rigd.domain.notices import clip
from rigd.domain.rules import on_due
from rigd.model.caller import DAEMON
from rigd.model.item import READY, Item
from rigd.model.pool import Pool
from rigd.model.seat import HUMAN, Notice, Presence
from rigd.store.tx import Tx

READY_ROWS = f"destination = :pool AND lane = {READY}"


def why_paused(pool: Pool) -> tuple[str, str] | None:
    """The cause, and a sentence about it."""
    if pool.paused_by == DAEMON.seat:
        return "no-cost", f"{pool.id} has paused itself: {pool.pause_reason}"
    if pool.paused_by:
        because = f": {clip(pool.pause_reason, 300)}" if pool.pause_reason else ""
        return "paused", f"{pool.id} was paused by {pool.paused_by}{because}"
    if pool.spent_out:
        spent, cap = (money.spell(money.dollars(n or 0)) for n in (pool.spent, pool.cap))
        return "budget", f"{pool.id} has spent {spent} of its {cap} budget"
    if pool.stopped:
        return "stop-file", f"{pool.id} is stopped by its stop file, {pool.stop_file}"
    return None


def arm(tx: Tx, pool: Pool, tier: str) -> None:
    """Look at the pool again no later than a row of this tier would first climb."""
    due_at = tx.now + tx.config.ladder_for(tier)[0]
    if pool.due_at is None or due_at < pool.due_at:
        tx.touch(pool, due_at=due_at)


def calm(tx: Tx, pool: Pool) -> None:
    """Take the pool off the ladder, which answers whatever was asked about it."""
    if pool.rung:
        tx.change(pool, "revived", {"rung": 0, "rung_at": None})
        for rung in range(1, schedule.RUNGS + 1):
            tx.drop(Notice, notices.notice_id(pool.id, _target(tx, pool, rung)))


def claimed(tx: Tx, pool: Pool, item: Item) -> None:
    if pool.rung:
        calm(tx, pool)
        arm(tx, pool, item.tier)


def _target(tx: Tx, pool: Pool, rung: int) -> str:
    """Whom a rung tells: the pool's maker, then that seat's lead, then a person."""
    owner = tx.roster.heir(pool.owner)
    if rung == 1 or owner.kind == "human":
        return owner.id
    lead = tx.roster.heir(owner.lead or HUMAN)
    return lead.id if rung == 2 or lead.kind == "human" else HUMAN


@on_due(Pool)
def climb(tx: Tx, pool: Pool) -> None:
    first = tx.find(Item, f"{READY_ROWS} ORDER BY rank, no LIMIT 1", pool=pool.id)
    if not first:
        calm(tx, pool)
        tx.touch(pool, due_at=None)
        return
    presence = tx.get(Presence, pool.id)
    since = max(first[0].seen_at or 0, (presence and presence.moved_at) or 0)
    if pool.rung_at and since > pool.rung_at:
        calm(tx, pool)
    steps = tx.config.ladder_for(first[0].tier)

    def next_rung_at() -> int | None:
        if pool.rung >= schedule.RUNGS:
            return None
        if pool.rung_at:  # counted from the last, so that they do not all fire after a sleep
            return pool.rung_at + steps[pool.rung] - steps[pool.rung - 1]
        return min(since, tx.now) + steps[0]

    if (due_at := next_rung_at()) is not None and due_at <= tx.now:
        _escalate(tx, pool, tx.now - since)
    tx.touch(pool, due_at=next_rung_at())


def _escalate(tx: Tx, pool: Pool, idle: int) -> None:
    rung = pool.rung + 1
    target = _target(tx, pool, rung)
    trouble, what = why_paused(pool) or ("unclaimed", f"{pool.id} has not moved for {spell(idle)}")
    detail = {"rung": rung, "trouble": trouble, "told": target}
    tx.change(pool, "escalated", {"rung": rung, "rung_at": tx.now}, detail=detail)
    [(ready,)] = tx.rows(f"SELECT count(*) FROM item WHERE {READY_ROWS}", pool=pool.id)
    text = f"{what}; rows ready: {ready}. Next: {REMEDIES[trouble].format(pool=pool.id)}"
    kind = "reminder" if rung == 1 else "stuck"
    notices.post(tx, target, kind, pool.id, text, action=True, even_self=True)


def halted(tx: Tx, pool: Pool) -> None:
    """The pool has paused itself. If work is left, its maker need not wait to hear of that."""
    if tx.rows(f"SELECT 1 FROM item WHERE {READY_ROWS} LIMIT 1", pool=pool.id):
        cause, what = why_paused(pool) or ("", "")
        text = f"{what}. Next: {REMEDIES[cause].format(pool=pool.id)}"
        notices.post(
            *(tx, pool.owner, "paused", pool.id, text), action=False, slot="paused", even_self=True
        )
