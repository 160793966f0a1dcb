-- The stream, the classifier's lease, mailboxes and custom views.

CREATE TABLE observation (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    rig TEXT NOT NULL DEFAULT '',
    source TEXT NOT NULL DEFAULT '',
    created_at INTEGER NOT NULL DEFAULT 0,
    size INTEGER NOT NULL DEFAULT 0,
    hint_destination TEXT,
    hint_type TEXT,
    hint_urgency TEXT,
    interrupt INTEGER NOT NULL DEFAULT 0,
    archived_at INTEGER,
    classified_at INTEGER,
    classifier TEXT,
    action TEXT,
    type TEXT,
    urgency TEXT,
    maturity TEXT,
    confidence TEXT,
    destination TEXT,
    item_id TEXT,
    deduplicated INTEGER NOT NULL DEFAULT 0,
    dedupe_key TEXT,
    hint_tags TEXT,
    body TEXT NOT NULL DEFAULT ''
);
CREATE INDEX observation_by_rig ON observation (rig, no);
CREATE INDEX observation_by_time ON observation (created_at, no);
CREATE INDEX observation_unclassified ON observation (rig, no)
    WHERE classified_at IS NULL AND archived_at IS NULL;
CREATE INDEX observation_by_key ON observation (rig, dedupe_key, classified_at)
    WHERE dedupe_key IS NOT NULL AND item_id IS NOT NULL AND deduplicated = 0;
CREATE INDEX observation_by_item ON observation (item_id) WHERE item_id IS NOT NULL;

CREATE TABLE classifier (
    id TEXT PRIMARY KEY,
    rig TEXT NOT NULL DEFAULT '',
    holder TEXT,
    worker TEXT,
    attempt INTEGER NOT NULL DEFAULT 0,
    ttl INTEGER NOT NULL DEFAULT 0,
    acquired_at INTEGER NOT NULL DEFAULT 0,
    displaced TEXT NOT NULL DEFAULT '[]',
    resumable INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER
);

CREATE TABLE message (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    rig TEXT NOT NULL DEFAULT '',
    sender TEXT NOT NULL DEFAULT '',
    destination TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL DEFAULT 'pending',
    rank INTEGER NOT NULL DEFAULT 2,
    created_at INTEGER NOT NULL DEFAULT 0,
    answered_at INTEGER,
    item_id TEXT,
    rung INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER,
    tags TEXT,
    reason TEXT,
    body TEXT NOT NULL DEFAULT ''
);
CREATE INDEX message_pending ON message (destination, rank, no) WHERE state = 'pending';
CREATE INDEX message_by_sender ON message (sender, no);
CREATE INDEX message_by_due ON message (due_at) WHERE due_at IS NOT NULL;
CREATE UNIQUE INDEX message_by_item ON message (item_id) WHERE item_id IS NOT NULL;

CREATE TABLE custom_view (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    author TEXT NOT NULL DEFAULT '',
    notify TEXT,
    notify_rig TEXT,
    updated_at INTEGER NOT NULL DEFAULT 0,
    unheard INTEGER NOT NULL DEFAULT 0,
    failing INTEGER NOT NULL DEFAULT 0,
    defaults TEXT NOT NULL DEFAULT '{}',
    definition TEXT NOT NULL DEFAULT '',
    seen TEXT
);

-- Stable relations, like those of relations.sql.

CREATE VIEW stream AS
SELECT
    id, no AS seq, rig, source, created_at,
    hint_destination, hint_type, hint_urgency, hint_tags, interrupt, archived_at,
    classified_at, classifier, action, type, urgency, maturity, confidence, destination,
    dedupe_key, item_id, deduplicated, body
FROM observation;

CREATE VIEW mail AS
SELECT
    id, no AS seq, rig, sender, destination, state,
    CASE rank WHEN 0 THEN 'critical' WHEN 1 THEN 'urgent' ELSE 'routine' END AS urgency,
    tags, created_at, answered_at, item_id, reason, body
FROM message;
