-- Rows and pools on the ladder, rows behind a failed dependency, and unacknowledged failures.
SELECT id, trouble, owner, rung, since_at, summary
FROM (
    SELECT id, no, rank, rig, coalesce(holder, destination) AS owner, rung, summary,
        CASE
            WHEN wait_kind = 'person' THEN 'undecided'
            WHEN state = 'in-progress' AND lapsed = 1 THEN 'lapsed'
            WHEN state = 'in-progress' AND overdue = 1 THEN 'overdue'
            WHEN state = 'in-progress' THEN 'silent'
            WHEN failed_gates > 0 THEN 'failed-dependency'
            WHEN state = 'awaiting-runtime' THEN 'awaiting-runtime'
            WHEN state = 'blocked' THEN 'unanswered'
            ELSE 'unclaimed'
        END AS trouble,
        CASE
            WHEN state = 'in-progress' AND lapsed = 0 AND overdue = 1 THEN closure_required_at
            ELSE seen_at
        END AS since_at
    FROM items
    WHERE closed_at IS NULL
        AND (rung > 0 OR failed_gates > 0 OR (state = 'in-progress' AND lapsed + overdue > 0))
    UNION ALL
    SELECT id, no, rank, rig, coalesce(holder, destination), rung, summary,
        CASE WHEN state = 'done' THEN closure_reason ELSE state END, closed_at
    FROM items
    WHERE unacked_failure = 1
    UNION ALL
    SELECT name, 0, 2, rig, owner, rung, 'The pool has ready rows, and none is moving',
        coalesce(paused_for, 'unclaimed'), rung_at
    FROM pools
    WHERE rung > 0
) AS troubled
WHERE rig = :rig OR :rig IS NULL
ORDER BY rank, since_at, no, id
