-- Everything that waits on a person now, oldest first.
SELECT id,
    CASE WHEN wait_kind = 'person' THEN blocked_on ELSE destination END AS person,
    CASE WHEN wait_kind = 'person' THEN coalesce(holder, destination) ELSE source END AS asker,
    coalesce(blocked_at, created_at) AS asked_at,
    summary, evidence_ref,
    CASE WHEN wait_kind = 'person' THEN options END AS options
FROM items
WHERE closed_at IS NULL AND (rig = :rig OR :rig IS NULL)
    AND (
        wait_kind = 'person'
        OR (
            destination IN (SELECT name FROM seats WHERE kind = 'human')
            AND state IN ('pending', 'in-progress')
            AND gates = 0 AND coalesce(not_before_at, 0) <= :now
        )
    )
ORDER BY asked_at, no
