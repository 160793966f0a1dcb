-- The last 1,000 rows to close: how each ended, waited for its claim, and was worked on.
SELECT i.id, i.closed_at,
    CASE
        WHEN i.closure_reason = 'no-follow-on' THEN 'succeeded'
        WHEN i.closure_reason IN ('handed_off_to', 'blocked_on', 'escalation') THEN 'passed on'
        ELSE 'unsuccessful'
    END AS outcome,
    i.destination AS seat,
    i.claimed_at - CASE
        WHEN i.not_before_at BETWEEN i.created_at AND i.claimed_at THEN i.not_before_at
        ELSE i.created_at
    END AS waited_ms,
    i.closed_at - i.claimed_at AS worked_ms
FROM (
    -- Shaped as the activity view is, so that each half can follow an index.
    SELECT * FROM (
        SELECT seq, item_id FROM transitions
        WHERE rig BETWEEN :rig AND :rig
            AND state <> from_state AND state NOT IN ('pending', 'in-progress', 'blocked')
        ORDER BY rig DESC, seq DESC LIMIT 1000
    ) AS one_rig
    UNION ALL
    SELECT * FROM (
        SELECT seq, item_id FROM transitions
        WHERE :rig IS NULL
            AND state <> from_state AND state NOT IN ('pending', 'in-progress', 'blocked')
        ORDER BY seq DESC LIMIT 1000
    ) AS all_rigs
) AS closing
JOIN items AS i ON i.id = closing.item_id
ORDER BY closing.seq DESC
