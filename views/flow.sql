-- The rows that closed most recently: how each ended, waited for its claim, and was worked on.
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
FROM transitions AS t
CROSS JOIN items AS i
-- Only the end of history is read, so that a quiet rig costs no more than a busy one.
WHERE t.seq > (SELECT seq FROM transitions ORDER BY seq DESC LIMIT 1) - 20000
    AND t.from_state IN ('awaiting-runtime', 'pending', 'in-progress', 'blocked')
    AND t.state NOT IN ('awaiting-runtime', 'pending', 'in-progress', 'blocked')
    AND i.id = t.item_id AND (i.rig = :rig OR :rig IS NULL)
ORDER BY t.seq DESC
