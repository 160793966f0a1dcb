"""The classifier's lease: one holder for each rig, fenced like a claim."""

from msgspec import json

from rigctl.api.project import (
    AcquireLease,
    AsClassifier,
    Lease,
    LeaseReply,
    ProjectApi,
    ReclaimLease,
    ReleaseLease,
    RenewLease,
)
from rigctl.durations import milliseconds, spell
from rigctl.errors import Conflict, Denied
from rigd.domain import intake, notices
from rigd.domain.identity import require_controller
from rigd.domain.rules import on_absence, on_due, rule
from rigd.model.intake import Classifier
from rigd.model.roster import Roster
from rigd.model.times import moment
from rigd.store.tx import Fields, Tx

REMEMBERED = 50  # displaced holders
ACQUIRE = "rigctl project lease-acquire"


def lease_id(rig: str) -> str:
    return f"classifier:{rig}"


def is_live(lease: Classifier, now: int, roster: Roster) -> bool:
    return bool(lease.holder and (lease.due_at or 0) > now and not roster[lease.holder].retired_to)


def live(tx: Tx, rig: str) -> Classifier | None:
    lease = tx.get(Classifier, lease_id(rig))
    return lease if lease and is_live(lease, tx.now, tx.roster) else None


def reply(lease: Classifier) -> LeaseReply:
    times = moment(lease.acquired_at), moment(lease.due_at or 0)
    return LeaseReply(
        Lease(lease.rig, str(lease.holder), lease.worker, lease.attempt, spell(lease.ttl), *times)
    )


def _is_callers(tx: Tx, lease: Classifier) -> bool:
    return (lease.holder, lease.worker) == (tx.caller.seat, tx.caller.worker)


def _held_by(tx: Tx, lease: Classifier) -> str:
    worker = f" (worker {lease.worker})" if lease.worker else ""
    left = spell((lease.due_at or 0) - tx.now)
    return f"{lease.holder}{worker} is the classifier of {lease.rig}, with {left} left"


def require(tx: Tx, rig: str, request: AsClassifier) -> Classifier:
    """Refuse anyone but the holder of the live lease, and renew it."""
    lease, current = tx.get(Classifier, lease_id(rig)), live(tx, rig)
    displaced = lease and [tx.caller.seat, tx.caller.worker] in json.decode(lease.displaced)
    now = _held_by(tx, current) if current else f"{rig} has no classifier"
    if not (current and _is_callers(tx, current)):
        if displaced or (lease and _is_callers(tx, lease)):
            hint = "stop classifying" if current else ACQUIRE
            raise Conflict("claim_lost", f"your lease is over: {now}", hint)
        raise Denied("lease_required", f"you do not hold the lease: {now}", ACQUIRE)
    if request.attempt not in (None, current.attempt):
        raise Conflict("claim_lost", f"attempt {request.attempt} is over: {now}")
    if displaced and request.attempt is None:
        raise Conflict(
            "attempt_required",
            "the lease was taken from a classifier that looks just like you",
            "add --attempt N, with the number that your own lease-acquire printed",
        )
    tx.touch(current, due_at=tx.now + current.ttl)
    return current


def tell_of_news(tx: Tx, rig: str) -> None:
    """Wake the rig's classifier, if it has one: once for a batch, and with one notice for all."""
    once = "classifier told", rig, tx.caller.seat
    if once not in tx.scratch:
        tx.scratch[once] = True
        if lease := live(tx, rig):
            text = "There are new observations. Next: rigctl stream list --unclassified"
            notices.post(
                tx, str(lease.holder), "observed", lease.id, text, action=False, slot="new"
            )


def _displace(tx: Tx, lease: Classifier, event: str) -> None:
    """End a lease without its holder's consent."""
    tx.touch(lease, due_at=None)
    if (holder := lease.holder) is None:
        return
    others = [pair for pair in json.decode(lease.displaced) if pair != [holder, lease.worker]]
    resumable = event == "lapsed" and others == json.decode(lease.displaced)
    displaced = json.encode([*others, [holder, lease.worker]][-REMEMBERED:]).decode()
    fields = {"holder": None, "worker": None, "displaced": displaced, "resumable": int(resumable)}
    tx.change(lease, event, fields)
    if event == "reclaimed":
        text = f"{tx.caller.seat} took back your classifier lease of {lease.rig}. Stop classifying."
        notices.post(tx, holder, "displaced", lease.id, text, action=False)


def _resumed(tx: Tx, lease: Classifier) -> Fields:
    """A classifier that retakes its own lapsed lease has displaced nobody, so it is not fenced."""
    pairs = json.decode(lease.displaced)
    if lease.resumable and pairs[-1] == [tx.caller.seat, tx.caller.worker]:
        pairs.pop()
    return {"displaced": json.encode(pairs).decode(), "resumable": 0}


@rule(ProjectApi.lease_acquire, per_worker=True)
def acquire(tx: Tx, request: AcquireLease) -> LeaseReply:
    rig, ttl = intake.current_rig(tx, request.rig), milliseconds(request.ttl, "ttl")
    lease = tx.get(Classifier, lease_id(rig))
    mine = {"holder": tx.caller.seat, "worker": tx.caller.worker, "acquired_at": tx.now, "ttl": ttl}
    if lease is None:
        lease = tx.add(Classifier, lease_id(rig), "acquired", {"rig": rig, "attempt": 1, **mine})
    elif not is_live(lease, tx.now, tx.roster):
        _displace(tx, lease, "lapsed")
        tx.change(lease, "acquired", {"attempt": lease.attempt + 1, **mine, **_resumed(tx, lease)})
    elif not _is_callers(tx, lease):
        hint = "a person may end it: rigctl project reclaim-classifier"
        raise Conflict("already_claimed", _held_by(tx, lease), hint)
    elif ttl != lease.ttl:
        tx.change(lease, "renewed", {"ttl": ttl})
    tx.touch(lease, due_at=tx.now + ttl)
    tx.scratch.clear()  # later observations of this batch are news to it
    return reply(lease)


@rule(ProjectApi.lease_heartbeat, per_worker=True)
def heartbeat(tx: Tx, request: RenewLease) -> LeaseReply:
    return reply(require(tx, intake.current_rig(tx, request.rig), request))


@rule(ProjectApi.lease_release, per_worker=True)
def release(tx: Tx, request: ReleaseLease) -> LeaseReply:
    lease = require(tx, intake.current_rig(tx, request.rig), request)
    others = [pair for pair in json.decode(lease.displaced) if pair != [lease.holder, lease.worker]]
    fields = {"holder": None, "worker": None, "displaced": json.encode(others).decode()}
    tx.change(lease, "released", fields)
    tx.touch(lease, due_at=None)
    return LeaseReply(None)


@rule(ProjectApi.reclaim_classifier)
def reclaim(tx: Tx, request: ReclaimLease) -> LeaseReply:
    if not request.if_dead:
        require_controller(tx.caller, "reclaim the classifier's lease")
    rig = intake.current_rig(tx, request.rig)
    if request.if_dead and (current := live(tx, rig)):
        hint = "wait for it to lapse, or as a person, leave out --if-dead"
        raise Conflict("holder_alive", _held_by(tx, current), hint)
    if lease := tx.get(Classifier, lease_id(rig)):
        _displace(tx, lease, "reclaimed")
    return LeaseReply(None)


@on_due(Classifier)
def lapse(tx: Tx, lease: Classifier) -> None:
    _displace(tx, lease, "lapsed")


@on_absence
def keep_leases(tx: Tx, gap: int) -> None:
    """Time without a daemon does not count against a classifier."""
    for lease in tx.find(Classifier, "due_at IS NOT NULL"):
        tx.touch(lease, due_at=(lease.due_at or tx.now) + gap)
