"""Steering a pool: its terms, its pauses, and its rows that need another go."""

from rigctl import money
from rigctl.api.control import Requeue
from rigctl.api.pool import (
    Init,
    Moved,
    Pause,
    PoolApi,
    PoolReply,
    Reclaim,
    RequeueFailed,
    Resume,
    SetTerms,
)
from rigctl.durations import milliseconds
from rigctl.errors import Denied, invalid
from rigd.domain import control, notices, pools, schedule, timers
from rigd.domain.lifecycle import mark
from rigd.domain.rules import rule
from rigd.model.item import WORKING, Item
from rigd.model.pool import Pool
from rigd.model.seat import Notice
from rigd.store.tx import Fields, Tx

FLAGS = {
    "prompt": "--prompt",
    "stop_file": "--stop-file",
    "cap": "--max-usd",
    "max_attempts": "--max-retries",
    "lease": "--lease",
}
FAILED = (
    "destination = :pool AND pooled = 1 AND closure_reason <> 'no-follow-on' "
    "AND successor IS NULL AND closure_reason <> 'canceled' ORDER BY no"
)


def terms_in(request: Init | SetTerms) -> Fields:
    """The stored fields for whichever terms a request gave."""
    if request.stop_file and not request.stop_file.startswith("/"):
        raise invalid("stop_file must be an absolute path")
    usd, retries, lease = request.max_usd, request.max_retries, request.lease
    terms = {
        "prompt": request.prompt,
        "stop_file": request.stop_file,
        "cap": None if usd is None else money.nanos(usd, "max_usd"),
        "max_attempts": None if retries is None else retries + 1,
        "lease": None if lease is None else milliseconds(lease, "lease"),
    }
    return {name: value for name, value in terms.items() if value is not None}


def _reopened(tx: Tx, pool: Pool) -> PoolReply:
    """Claimers that wait may be able to go on."""
    tx.wake(schedule.ready_topic(pool.id))
    if not (pool.paused_by or pool.spent_out):
        tx.drop(Notice, notices.notice_id(pool.id, pool.owner, "paused"))
    return PoolReply(pools.status(tx, pool))


@rule(PoolApi.set)
def set_terms(tx: Tx, request: SetTerms) -> PoolReply:
    pool = pools.named(tx, request.name, request.rig)
    pools.require_manager(tx, pool, "change")
    terms = terms_in(request)
    for name, flag in FLAGS.items():
        if flag[2:] in (request.unset or ()):
            if name in terms:
                raise invalid(f"give {flag} or unset it, not both")
            terms[name] = None
    if not terms:
        raise invalid("there is nothing to set", "rigctl pool set --help")
    if terms.get("max_attempts", pool.max_attempts) != pool.max_attempts:
        following = "destination = :pool AND lane IS NOT NULL AND max_attempts = :old ORDER BY no"
        for item in tx.find(Item, following, pool=pool.id, old=pool.max_attempts):
            mark(tx, item, "attempts-set", {"max_attempts": terms["max_attempts"]})
    if terms.get("stop_file", pool.stop_file) != pool.stop_file:
        tx.touch(pool, stopped=0)
    tx.change(pool, "terms-set", terms)
    return _reopened(tx, pool)


@rule(PoolApi.pause)
def pause(tx: Tx, request: Pause) -> PoolReply:
    pool = pools.named(tx, request.name, request.rig)
    pools.require_member(tx.caller, tx.roster[pool.id], "pause")
    # An agent cannot make somebody else's pause its own, and so its own to end.
    if pool.paused_by in (None, tx.caller.seat) or tx.caller.kind == "human":
        tx.change(pool, "paused", {"paused_by": tx.caller.seat, "pause_reason": request.reason})
    return PoolReply(pools.status(tx, pool))


@rule(PoolApi.resume)
def resume(tx: Tx, request: Resume) -> PoolReply:
    pool = pools.named(tx, request.name, request.rig)
    caller, pauser = tx.caller, tx.roster.get(pool.paused_by or "")
    if pauser and pauser.kind == "human" and not (caller.kind == "human" or caller.controller):
        raise Denied("human_required", f"{pauser.id} paused {pool.id}, so a person resumes it")
    if pool.paused_by != caller.seat:
        pools.require_manager(tx, pool, "resume")
    if pool.paused_by:
        fields = {"paused_by": None, "pause_reason": None, "uncosted_in_a_row": 0}
        tx.change(pool, "resumed", fields)
    return _reopened(tx, pool)


@rule(PoolApi.reclaim)
def reclaim(tx: Tx, request: Reclaim) -> Moved:
    silent_since = tx.now - milliseconds(request.older_than, "older_than", allow_zero=True)
    pool = pools.named(tx, request.name, request.rig)
    pools.require_manager(tx, pool, "reclaim the rows of")
    silent = f"destination = :pool AND lane = {WORKING} AND seen_at <= :since ORDER BY no"
    items = tx.find(Item, silent, pool=pool.id, since=silent_since)
    for item in items:
        timers.lapse(tx, item)
    return Moved(pools.status(tx, pool), len(items))


@rule(PoolApi.requeue)
def requeue(tx: Tx, request: RequeueFailed) -> Moved:
    pool = pools.named(tx, request.name, request.rig)
    pools.require_manager(tx, pool, "requeue the rows of")
    # Work whose authority was taken away comes back only one row at a time, on purpose.
    items = [i for i in tx.find(Item, FAILED, pool=pool.id) if i.state not in ("revoked", "denied")]
    for item in items:
        control.requeue(tx, Requeue(item.id))
    for notice in tx.find(Notice, "kind = 'drained' AND subject = :pool", pool=pool.id):
        tx.drop(Notice, notice.id)
    return Moved(pools.status(tx, pool), len(items))
