-- Cost by pool, seat and mission, dearest first.
SELECT
    pool, seat, mission,
    CAST(sum(nano_usd) AS DOUBLE PRECISION) / 1000000000 AS usd,
    CAST(sum(tokens) AS BIGINT) AS tokens,
    CAST(sum(items) AS BIGINT) AS items,
    max(last_at) AS last_at
FROM cost_totals
WHERE rig = :rig OR :rig IS NULL
GROUP BY pool, seat, mission
ORDER BY usd DESC, pool, seat, mission
