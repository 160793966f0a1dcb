-- The stable relations that views are written over. The tables under them may change.

CREATE VIEW items AS
SELECT
    id, no, rig, source, coalesce(origin, source) AS origin, destination, state,
    CASE WHEN wait_kind = 'person' THEN coalesce(question, summary) ELSE summary END AS summary,
    CASE rank WHEN 0 THEN 'critical' WHEN 1 THEN 'urgent' ELSE 'routine' END AS priority,
    rank, tier, tags, holder, worker, attempt, failures, max_attempts,
    parent, predecessor, successor, gates, failed_gates,
    wait_kind, blocked_on, watchdog, continuation, evidence_ref, options, decision,
    rung, overdue, lapsed, unacked_failure, closure_reason, closure_target, error,
    created_at, updated_at, not_before AS not_before_at, expires_at, delivered_at, acked_at,
    claimed_at, seen_at, deadline AS closure_required_at, lease_until AS lease_expires_at,
    blocked_at, wake_at, closed_at,
    settings, result, data, body
FROM item;

CREATE VIEW transitions AS
SELECT
    seq, at, subject AS item_id, rig, kind, nullif(from_state, '') AS from_state, state,
    actor, nullif(worker, '') AS worker, auth, nullif(note, '') AS note,
    nullif(detail, '') AS detail
FROM event
WHERE noun = 'item';

CREATE VIEW seats AS
SELECT
    seat.id AS name, rig, kind, lead, retired_to, created_at, presence.seen_at,
    -- A pod is a seat's name up to its first dash. Trimming those characters finds where it ends.
    substr(
        seat.id, 1,
        length(seat.id) - length(ltrim(seat.id, 'abcdefghijklmnopqrstuvwxyz0123456789._'))
    ) AS pod
FROM seat
LEFT JOIN presence ON presence.id = seat.id;

CREATE VIEW watchdogs AS
SELECT id, rig, owner, target, message, every, cron, tz, state, due_at AS next_at, fired_at
FROM watchdog;
