-- Pools and cost. Money is in billionths of a dollar.

CREATE TABLE pool (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL DEFAULT '',
    first_terms TEXT NOT NULL DEFAULT '',
    lease INTEGER NOT NULL DEFAULT 3600000,
    max_attempts INTEGER NOT NULL DEFAULT 3,
    requires TEXT,
    cap INTEGER,
    spent INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    uncosted INTEGER NOT NULL DEFAULT 0,
    uncosted_in_a_row INTEGER NOT NULL DEFAULT 0,
    paused_by TEXT,
    rung INTEGER NOT NULL DEFAULT 0,
    rung_at INTEGER,
    due_at INTEGER,
    done INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    canceled INTEGER NOT NULL DEFAULT 0,
    passed_on INTEGER NOT NULL DEFAULT 0,
    unacknowledged INTEGER NOT NULL DEFAULT 0,
    stopped INTEGER NOT NULL DEFAULT 0,
    sources TEXT,
    pause_reason TEXT,
    stop_file TEXT,
    prompt TEXT,
    row_options TEXT
);

CREATE INDEX item_by_entry ON item (entry) WHERE entry IS NOT NULL;
CREATE INDEX item_pooled ON item (destination, successor, closure_reason)
WHERE pooled = 1 AND closure_reason <> 'no-follow-on';

CREATE TABLE spend (
    id TEXT PRIMARY KEY,
    at INTEGER NOT NULL DEFAULT 0,
    rig TEXT NOT NULL DEFAULT '',
    pool TEXT,
    seat TEXT NOT NULL DEFAULT '',
    worker TEXT,
    item TEXT,
    nanos INTEGER,
    tokens INTEGER NOT NULL DEFAULT 0,
    mission TEXT
);
CREATE INDEX spend_by_item ON spend (item) WHERE item IS NOT NULL;

CREATE TABLE spend_total (
    id TEXT PRIMARY KEY,
    rig TEXT NOT NULL DEFAULT '',
    pool TEXT,
    seat TEXT NOT NULL DEFAULT '',
    mission TEXT,
    nanos INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    items INTEGER NOT NULL DEFAULT 0,
    last_at INTEGER NOT NULL DEFAULT 0
);

-- Relations for views.

CREATE VIEW pools AS
SELECT
    pool.id AS name, seat.rig, owner, lease, max_attempts,
    cap AS max_nano_usd, spent AS spent_nano_usd, tokens, uncosted,
    CASE
        WHEN paused_by = 'rigd' THEN 'no-cost'
        WHEN paused_by IS NOT NULL THEN 'paused'
        WHEN spent >= cap THEN 'budget'
        WHEN stopped = 1 THEN 'stop-file'
    END AS paused_for,
    rung, rung_at, due_at AS next_at, stop_file, prompt
FROM pool
JOIN seat ON seat.id = pool.id;

CREATE VIEW costs AS
SELECT at, rig, pool, seat, worker, item AS item_id, mission, nanos AS nano_usd, tokens
FROM spend;

CREATE VIEW cost_totals AS
SELECT rig, pool, seat, mission, nanos AS nano_usd, tokens, items, last_at
FROM spend_total;
