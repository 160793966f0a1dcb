CREATE TABLE child (
    id TEXT PRIMARY KEY,
    item TEXT NOT NULL DEFAULT '',
    ref TEXT,
    fingerprint TEXT
);
CREATE INDEX child_by_item ON child (item);
