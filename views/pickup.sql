-- Whether each open row is working, stalled-after-claim, parked or unclaimed, and the evidence.
SELECT id,
    CASE
        WHEN state = 'blocked' THEN 'parked'
        WHEN state <> 'in-progress' THEN 'unclaimed'
        WHEN rung > 0 OR overdue = 1 OR lapsed = 1 THEN 'stalled-after-claim'
        ELSE 'working'
    END AS status,
    coalesce(holder, destination) AS owner,
    CASE
        WHEN state = 'blocked' THEN 'waits on ' || blocked_on
        WHEN state = 'awaiting-runtime' THEN 'has no runtime'
        WHEN state = 'in-progress' AND lapsed = 1 THEN 'its lease lapsed'
        WHEN state = 'in-progress' AND overdue = 1 THEN 'past its deadline'
        WHEN state = 'in-progress' THEN 'last sign of life ' || CASE
            WHEN :now - seen_at < 60000 THEN 'just now'
            WHEN :now - seen_at < 7200000
                THEN CAST((:now - seen_at) / 60000 AS TEXT) || ' min ago'
            ELSE CAST((:now - seen_at) / 3600000 AS TEXT) || ' h ago'
        END
        WHEN failed_gates > 0 THEN 'a dependency did not succeed'
        WHEN gates > 0 THEN 'waits for a dependency'
        WHEN not_before_at > :now THEN 'not due yet'
        WHEN destination IN (SELECT name FROM seats WHERE kind = 'pool') THEN 'waits for a worker'
        WHEN acked_at IS NOT NULL THEN 'its seat acknowledged it'
        WHEN delivered_at IS NOT NULL THEN 'its seat was told'
        ELSE 'nobody has been reached'
    END AS evidence,
    claimed_at, summary
FROM items
WHERE closed_at IS NULL AND (rig = :rig OR :rig IS NULL)
ORDER BY rank, no
