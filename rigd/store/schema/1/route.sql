-- Soft state of the ways in which notices leave the daemon. None of it is history.

CREATE TABLE delivery (
    id TEXT PRIMARY KEY,
    route TEXT NOT NULL DEFAULT '',
    seat TEXT NOT NULL DEFAULT '',
    sent_no INTEGER NOT NULL DEFAULT 0,
    sent_at INTEGER,
    gathered INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER,
    failures INTEGER NOT NULL DEFAULT 0,
    error TEXT
);

CREATE TABLE pane (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL DEFAULT '',
    socket TEXT NOT NULL DEFAULT '',
    server TEXT NOT NULL DEFAULT '',
    pane TEXT NOT NULL DEFAULT '',
    pane_pid INTEGER NOT NULL DEFAULT 0,
    agent_pid INTEGER NOT NULL DEFAULT 0,
    agent_start TEXT NOT NULL DEFAULT '',
    gone TEXT
);

CREATE TABLE agent_session (
    id TEXT PRIMARY KEY,
    used_at INTEGER NOT NULL DEFAULT 0,
    pool TEXT,
    last_claim TEXT,
    holdups TEXT NOT NULL DEFAULT '',
    brief_owed INTEGER NOT NULL DEFAULT 0
);
