-- Cost by pool, seat and mission, dearest first.
SELECT
    pool, seat, mission,
    CAST(coalesce(sum(nano_usd), 0) AS DOUBLE PRECISION) / 1000000000 AS usd,
    CAST(sum(tokens) AS BIGINT) AS tokens,
    count(DISTINCT item_id) AS items,
    max(at) AS last_at
FROM costs
WHERE rig = :rig OR :rig IS NULL
GROUP BY pool, seat, mission
ORDER BY usd DESC, pool, seat, mission
