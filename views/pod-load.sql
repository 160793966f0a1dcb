-- Open work by pod (a seat's name up to its first dash) and seat.
SELECT s.pod, w.destination AS seat, w.open, w.pending, w.in_progress, w.blocked
FROM (
    SELECT destination,
        count(*) AS open,
        count(*) FILTER (WHERE state IN ('pending', 'awaiting-runtime')) AS pending,
        count(*) FILTER (WHERE state = 'in-progress') AS in_progress,
        count(*) FILTER (WHERE state = 'blocked') AS blocked
    FROM items
    WHERE closed_at IS NULL AND (rig = :rig OR :rig IS NULL)
    GROUP BY destination
) AS w
JOIN seats AS s ON s.name = w.destination
ORDER BY s.pod, w.destination
