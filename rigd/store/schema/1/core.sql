-- The log, the counters, seats and notices. Times are milliseconds since 1970.

CREATE TABLE head (
    id TEXT PRIMARY KEY CHECK (id = 'head'),
    commits INTEGER NOT NULL DEFAULT 0,
    seq INTEGER NOT NULL DEFAULT 0,
    digest TEXT NOT NULL,
    salt INTEGER NOT NULL,
    item_no INTEGER NOT NULL DEFAULT 0,
    notice_no INTEGER NOT NULL DEFAULT 0,
    roster_seq INTEGER NOT NULL DEFAULT 0,
    alive_at INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER
);

CREATE TABLE event (
    seq INTEGER PRIMARY KEY,
    version INTEGER NOT NULL,
    at INTEGER NOT NULL,
    noun TEXT NOT NULL,
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    from_state TEXT NOT NULL,
    state TEXT NOT NULL,
    actor TEXT NOT NULL,
    worker TEXT NOT NULL,
    auth TEXT NOT NULL,
    detail TEXT NOT NULL,
    changes TEXT NOT NULL,
    rig TEXT NOT NULL DEFAULT '',
    text_digest TEXT NOT NULL,
    digest TEXT NOT NULL,
    salt TEXT NOT NULL,
    note TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX event_by_subject ON event (subject, seq);
CREATE INDEX event_by_rig ON event (rig, seq) WHERE noun = 'item';

-- First replies, by idempotency key. Only those with automatic keys expire. A row has a line for
-- each reply, and `part` counts the key's replies that were stored before them.
CREATE TABLE reply (
    id TEXT NOT NULL,
    seat TEXT NOT NULL,
    part INTEGER NOT NULL,
    expires_at INTEGER,
    lines TEXT NOT NULL,
    PRIMARY KEY (id, seat, part)
);

CREATE TABLE seat (
    id TEXT PRIMARY KEY,
    rig TEXT NOT NULL DEFAULT '',
    kind TEXT NOT NULL DEFAULT 'agent' CHECK (kind IN ('agent', 'human', 'pool')),
    lead TEXT,
    retired_to TEXT,
    created_at INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE presence (
    id TEXT PRIMARY KEY,
    seen_at INTEGER,
    moved_at INTEGER
);

CREATE TABLE notice (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    seat TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    action INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    delivered_at INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX notice_by_seat ON notice (seat, delivered_at, rank, no);

CREATE TABLE watchdog (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    rig TEXT NOT NULL DEFAULT '',
    owner TEXT NOT NULL DEFAULT '',
    target TEXT NOT NULL DEFAULT '',
    every INTEGER,
    cron TEXT,
    tz TEXT,
    state TEXT NOT NULL DEFAULT 'running',
    due_at INTEGER,
    fired_at INTEGER,
    message TEXT NOT NULL DEFAULT ''
);
CREATE INDEX watchdog_by_due ON watchdog (due_at) WHERE due_at IS NOT NULL;
