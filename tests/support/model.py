"""The rules of a plain row, said again as briefly as they can be, to check the daemon against."""

REFUSED = "refused"
HUMAN = "human@host"


def expected(verb, caller, fields, row):
    """The state that a call leaves a row in, REFUSED, or None where the model has no opinion."""
    plain = not (row.requires or row.runtime_required or row.displaced or "pool" in row.destination)
    if not plain or row.destination == HUMAN or "attempt" in fields or "force" in fields:
        return None
    if verb == "update" and set(fields) == {"id", "note"}:
        return row.state
    seat, worker = caller
    owns = (row.holder, row.worker) == (seat, worker) if row.holder else row.destination == seat
    oversees = owns or seat in (row.source, HUMAN)
    asks = row.wait_kind == "person"
    last = row.failures + 1 >= row.max_attempts
    woken = "in-progress" if row.holder else "pending"
    blocked = row.state == "blocked"
    rules = {
        "complete": (owns and not asks and not row.gates, "done"),
        "fail": (
            owns and not asks,
            ("exhausted" if last else "pending") if fields.get("retry") else "failed",
        ),
        "unclaim": (owns and row.holder, "blocked" if blocked else "pending"),
        "heartbeat": (owns and row.holder, row.state),
        "handoff": (owns, "handed-off"),
        "handoff-and-complete": (owns, "done"),
        "unblock": (owns and blocked and not asks, woken),
        "resolve": (seat == HUMAN and asks, woken),
        "cancel": (oversees, "canceled"),
        "revoke": (seat == HUMAN, "revoked"),
        "expire": (seat == HUMAN and row.lapsed and not blocked, "expired"),
        "retry": (seat == HUMAN and row.lapsed and not blocked and not last, "pending"),
        "fallback": (
            oversees and (row.holder or fields.get("destination") != row.destination),
            "blocked" if blocked else "pending",
        ),
    }
    if verb == "claim" and not fields.get("takeover"):
        rules[verb] = seat == row.destination and row.lane == 0, "in-progress"
    if verb == "block" and fields.get("on") in (HUMAN, "external:CI"):
        rules[verb] = owns and not asks, "blocked"
    if verb not in rules:
        return None
    allowed, state = rules[verb]
    return state if allowed and row.closed_at is None else REFUSED
