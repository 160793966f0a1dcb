-- Open rows that are critical, or in the critical or fast tier.
SELECT id, priority, tier, state, destination, created_at, summary
FROM items
WHERE closed_at IS NULL AND (rig = :rig OR :rig IS NULL)
    AND (priority = 'critical' OR tier IN ('critical', 'fast'))
ORDER BY rank, no
