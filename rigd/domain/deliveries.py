"""Taking turns to send a seat's notices by a route: once, in bursts, and again after a failure.

Sending is not delivery. A notice stays outstanding until its seat reads it or acts.
"""

from msgspec import structs

from rigd.domain import notices
from rigd.domain.rules import on_absence, on_due
from rigd.model.route import Delivery
from rigd.model.seat import HUMAN, Notice
from rigd.store.tx import Fields, Tx

TOPIC = "routes"  # rung when a delivery may go on, or the routes have changed
FIRST_BACKOFF, LONGEST_BACKOFF = 5000, 900_000
REPORTED_AFTER = 3  # failures in a row
MARGIN = 30_000  # for a daemon to record a send's outcome before another may repeat it


def delivery_id(route: str, seat: str) -> str:
    return f"{route} {seat}"


def _load(tx: Tx, route: str, seat: str) -> Delivery:
    delivery = tx.get(Delivery, delivery_id(route, seat))
    if delivery is None:
        delivery = Delivery(delivery_id(route, seat), route, seat)
        tx.put(Delivery, delivery.id, structs.asdict(delivery))
    return delivery


def unsent(delivery: Delivery, action_only: bool) -> tuple[str, Fields]:
    """The condition, and its parameters, for the notices that a route has yet to carry."""
    new = f"seat = :seat AND delivered_at = 0 AND no > :no AND action >= {int(action_only)}"
    params = {"seat": delivery.seat, "no": delivery.sent_no, "own_failure": delivery.id}
    return f"{new} AND subject <> :own_failure", params


def take(tx: Tx, route: str, seat: str, action_only: bool, most: int) -> tuple[list[Notice], int]:
    """If it is time to send, reserve the turn. Returns the first notices, and how many in all.

    The turn covers every notice up to the head's `notice_no`.
    """
    delivery = _load(tx, route, seat)
    if delivery.due_at is not None:
        return [], 0
    where, params = unsent(delivery, action_only)
    [(count,)] = tx.rows(f"SELECT count(*) FROM notice WHERE {where}", **params)
    if not count:
        tx.touch(delivery, gathered=0)
        return [], 0
    if not delivery.gathered and tx.config.notify.gather_ms:
        tx.touch(delivery, gathered=1, due_at=tx.now + tx.config.notify.gather_ms)
        return [], 0
    tx.touch(delivery, due_at=tx.now + tx.config.notify.timeout_ms + MARGIN)
    order = f"ORDER BY action DESC, rank, no LIMIT {most}"
    return tx.find(Notice, f"{where} {order}", **params), count


def sent(tx: Tx, route: str, seat: str, last_no: int) -> None:
    delivery = _load(tx, route, seat)
    if delivery.failures:
        tx.drop(Notice, notices.notice_id(delivery.id, HUMAN))
    done = {"gathered": 0, "due_at": None, "failures": 0, "error": None}
    tx.touch(delivery, sent_no=max(last_no, delivery.sent_no), sent_at=tx.now, **done)
    tx.wake(TOPIC)


def failed(tx: Tx, route: str, seat: str, error: str, *, report: bool) -> None:
    """Try again later, for as long as there is something to send."""
    delivery = _load(tx, route, seat)
    backoff = min(FIRST_BACKOFF << min(delivery.failures, 20), LONGEST_BACKOFF)
    tx.touch(delivery, failures=delivery.failures + 1, error=error, due_at=tx.now + backoff)
    if report and delivery.failures == REPORTED_AFTER:
        text = f"The route {route} cannot reach {seat}: {error}. Next: rigctl route list"
        notices.post(tx, HUMAN, "route-failing", delivery.id, text, action=True, rank=1)


def mended(tx: Tx, route: str, seat: str) -> None:
    """A test got through, so there is no reason to sit out a backoff."""
    delivery = _load(tx, route, seat)
    if delivery.failures:
        sent(tx, route, seat, delivery.sent_no)


def forget(tx: Tx, route: str, seat: str) -> None:
    tx.drop(Delivery, delivery_id(route, seat))
    tx.wake(TOPIC)


@on_due(Delivery)
def go_on(tx: Tx, delivery: Delivery) -> None:
    tx.touch(delivery, due_at=None)
    tx.wake(TOPIC)


@on_absence
def keep_backoffs(tx: Tx, gap: int) -> None:
    """Setting the clock back must not hold a message up."""
    if gap < 0:
        for delivery in tx.find(Delivery, "due_at IS NOT NULL"):
            tx.touch(delivery, due_at=(delivery.due_at or tx.now) + gap)
