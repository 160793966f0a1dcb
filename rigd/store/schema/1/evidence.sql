-- Artifacts, receipts and authorities. An artifact's bytes are the chunks of the content that has
-- its digest, so they are stored once however many rows have them.

CREATE TABLE artifact (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    item TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL DEFAULT '',
    digest TEXT NOT NULL DEFAULT '',
    size INTEGER NOT NULL DEFAULT 0,
    attempt INTEGER NOT NULL DEFAULT 0,
    seat TEXT NOT NULL DEFAULT '',
    created_at INTEGER NOT NULL DEFAULT 0,
    redacted INTEGER NOT NULL DEFAULT 0,
    directory TEXT
);
CREATE INDEX artifact_by_item ON artifact (item, no);
CREATE INDEX artifact_by_digest ON artifact (digest);

CREATE TABLE receipt (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    item TEXT NOT NULL DEFAULT '',
    attempt INTEGER NOT NULL DEFAULT 0,
    artifact TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL DEFAULT '',
    digest TEXT NOT NULL DEFAULT '',
    kind TEXT NOT NULL DEFAULT '',
    verifier TEXT NOT NULL DEFAULT '',
    policy TEXT NOT NULL DEFAULT '',
    passed INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL DEFAULT 0,
    output TEXT
);
CREATE INDEX receipt_by_item ON receipt (item, no);

CREATE TABLE content (
    id TEXT PRIMARY KEY,
    digest TEXT UNIQUE,
    chunks INTEGER NOT NULL DEFAULT 0,
    size INTEGER NOT NULL DEFAULT 0,
    discarded INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER
);
CREATE INDEX content_by_due ON content (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE chunk (
    id TEXT PRIMARY KEY,
    data TEXT NOT NULL DEFAULT ''
);

CREATE TABLE authority (
    id TEXT PRIMARY KEY,
    runtime TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL DEFAULT 'active',
    granted_by TEXT NOT NULL DEFAULT '',
    created_at INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER,
    due_at INTEGER
);
CREATE INDEX authority_by_due ON authority (due_at) WHERE due_at IS NOT NULL;
