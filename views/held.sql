-- Blocked rows: on what, since when, and the next wake.
SELECT i.id, coalesce(i.holder, i.destination) AS owner, i.blocked_on, i.blocked_at,
    coalesce(i.wake_at, w.next_at) AS wake_at,
    i.summary, substr(i.continuation, 1, 200) AS continuation
FROM items AS i
LEFT JOIN watchdogs AS w ON w.id = i.watchdog
WHERE i.wait_kind IS NOT NULL AND (i.rig = :rig OR :rig IS NULL)
ORDER BY i.blocked_at, i.no
