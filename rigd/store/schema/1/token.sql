-- `digest` is the SHA-256 of a token's secret, which is stored nowhere.

CREATE TABLE token (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    digest TEXT NOT NULL DEFAULT '',
    seat TEXT NOT NULL DEFAULT '',
    scope TEXT NOT NULL DEFAULT 'work' CHECK (scope IN ('work', 'read', 'fanout', 'admin')),
    state TEXT NOT NULL DEFAULT 'active' CHECK (state IN ('active', 'expired', 'revoked')),
    parent TEXT,
    issuer TEXT NOT NULL DEFAULT '',
    lent_by TEXT,
    created_at INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER,
    due_at INTEGER
);
CREATE INDEX token_by_due ON token (due_at) WHERE due_at IS NOT NULL;
