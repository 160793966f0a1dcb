"""A notice's later life: delivered, then acknowledged."""

from rigctl.api.notice import Ack, Confirm, Counted, NoticeApi
from rigctl.errors import Denied, NotFound, RigError
from rigd.domain import claims, control, notices, ownership, pools
from rigd.domain.identity import require_person
from rigd.domain.lifecycle import NO_RUNG, linked, load, mark, reschedule
from rigd.domain.rules import rule
from rigd.model import ids
from rigd.model.item import READY, Item
from rigd.model.pool import Pool
from rigd.model.seat import Notice
from rigd.store.tx import Tx

MINE = "seat = :seat"
NUMBERED = f"no IN (SELECT value FROM each(:nos)) AND {MINE}"


def _row_of(tx: Tx, notice: Notice) -> Item | None:
    return linked(tx, notice.subject) if notice.subject.startswith("qitem-") else None


def _is_offered_to(item: Item, seat: str) -> bool:
    return item.lane == READY and item.destination == seat


@rule(NoticeApi.confirm)
def confirm(tx: Tx, request: Confirm) -> Counted:
    nos = [no for no in request.ids if 0 < no <= tx.head.notice_no]
    shown = tx.find(Notice, f"{NUMBERED} AND delivered_at = 0", nos=nos, seat=tx.caller.seat)
    for notice in shown:
        if not notice.action:
            tx.drop(Notice, notice.id)
        elif tx.caller.auth != "unnamed":  # a script's reading is not the person's
            tx.touch(notice, delivered_at=tx.now)
            item = _row_of(tx, notice)
            if item and _is_offered_to(item, notice.seat) and item.delivered_at is None:
                tx.touch(item, delivered_at=tx.now)
    return Counted(len(shown))


@rule(NoticeApi.ack)
def ack(tx: Tx, request: Ack) -> Counted:
    seat = tx.caller.seat
    if tx.caller.kind == "human":
        require_person(tx.caller, "acknowledge a person's notices")
    found: dict[str, Notice] = {}
    failures = 0
    if not request.ids:
        where = MINE if request.all else f"{MINE} AND delivered_at > 0"
        found = {notice.id: notice for notice in tx.find(Notice, where, seat=seat)}
    for given in map(str, request.ids or ()):
        if _is_notice_number(tx, given):
            named = tx.find(Notice, NUMBERED, nos=[int(given)], seat=seat)
        elif pool := _pool_named(tx, given, request.rig):
            named = tx.find(Notice, f"{MINE} AND subject = :id", seat=seat, id=pool.id)
            if pools.unacknowledged(tx, pool.id) and not any(map(_is_summary, named)):
                pools.require_manager(tx, pool, "acknowledge the failures of")
                failures += _acknowledge_failures(tx, pool.id)
        else:
            item = load(tx, given)
            named = tx.find(Notice, f"{MINE} AND subject = :id", seat=seat, id=item.id)
            if item.unacked_failure and not named:
                if not control.concerns(tx, item):
                    raise Denied("denied", f"the failure of {item.id} is not yours to acknowledge")
                control.acknowledge_failure(tx, item)
                failures += 1
        found |= {notice.id: notice for notice in named}
    for notice in found.values():
        tx.drop(Notice, notice.id)
        if notice.action and (about := _row_of(tx, notice)):
            _acknowledged(tx, about, seat)
        elif _is_summary(notice):
            _acknowledge_failures(tx, notice.subject, notice.created_at)
    return Counted(len(found) + failures)


def _pool_named(tx: Tx, given: str, rig: str | None) -> Pool | None:
    if ids.means_item(given):
        return None
    try:
        return pools.named(tx, given, rig)
    except RigError:
        raise NotFound(
            "not_found", f"{given} is not a notice's number, a row or a pool", "rigctl notice list"
        ) from None


def _is_summary(notice: Notice) -> bool:
    return notice.kind == "drained" and bool(notice.action)


def _acknowledge_failures(tx: Tx, pool: str, until: int | None = None) -> int:
    """A pool's summary stands for the failures that came before it."""
    rows = pools.unacknowledged(tx, pool)
    rows = [item for item in rows if until is None or (item.closed_at or 0) <= until]
    for item in rows:
        control.acknowledge_failure(tx, item)
    return len(rows)


def _is_notice_number(tx: Tx, given: str) -> bool:
    """Eight digits can also be a row's short id, and then that is what they mean."""
    if not (given.isascii() and given.isdigit() and len(given) < 19):
        return False
    return not (len(given) == 8 and 0 < ids.number_of(given, tx.head.salt) <= tx.head.item_no)


def _acknowledged(tx: Tx, item: Item, seat: str) -> None:
    control.acknowledge_failure(tx, item)
    told = [name for name in (item.told or "").split() if name != seat]
    tx.touch(item, told=" ".join(told) or None)
    if item.closed_at is not None:
        return
    if _is_offered_to(item, seat):
        tx.touch(item, acked_at=tx.now, delivered_at=item.delivered_at or tx.now)
    if ownership.is_holder(tx, item):
        claims.show_life(tx, item)
    if item.wait_kind == "external" and seat == item.owner:  # a watchdog has its answer
        notices.settle(tx, item)
        if item.rung:
            mark(tx, item, "revived", NO_RUNG)
    reschedule(tx, item)
