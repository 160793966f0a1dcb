-- Rows of owned work. Open rows are few and history is huge, so most indexes cover only what is
-- open. The checks back up the rules; they avoid IN lists, which SQLite rebuilds for every write.

CREATE TABLE item (
    no INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    rig TEXT NOT NULL DEFAULT '',
    source TEXT NOT NULL DEFAULT '',
    origin TEXT,
    destination TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL DEFAULT 'pending',
    rank INTEGER NOT NULL DEFAULT 2,
    tier TEXT NOT NULL DEFAULT 'routine',
    created_at INTEGER NOT NULL DEFAULT 0,
    updated_at INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER,
    expires_at INTEGER,
    parent TEXT,
    predecessor TEXT,
    successor TEXT,
    requires TEXT,
    runtime_required INTEGER NOT NULL DEFAULT 0,
    runtime TEXT,
    authority TEXT,
    entry TEXT,
    pooled INTEGER NOT NULL DEFAULT 0,
    depends_on TEXT,
    gates INTEGER NOT NULL DEFAULT 0,
    failed_gates INTEGER NOT NULL DEFAULT 0,
    holder TEXT,
    worker TEXT,
    attempt INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    max_attempts INTEGER NOT NULL DEFAULT 3,
    displaced TEXT,
    claimed_at INTEGER,
    deadline INTEGER,
    overdue INTEGER NOT NULL DEFAULT 0,
    lease INTEGER,
    lapsed INTEGER NOT NULL DEFAULT 0,
    wait_kind TEXT,
    blocked_at INTEGER,
    wake_at INTEGER,
    watchdog TEXT,
    rung INTEGER NOT NULL DEFAULT 0,
    rung_at INTEGER,
    closed_at INTEGER,
    closure_reason TEXT,
    closure_target TEXT,
    unacked_failure INTEGER NOT NULL DEFAULT 0,
    unanswered_by TEXT,
    lane INTEGER,
    due_at INTEGER,
    twin INTEGER,
    watched INTEGER NOT NULL DEFAULT 1,
    told TEXT,
    seen_at INTEGER,
    lease_until INTEGER,
    delivered_at INTEGER,
    acked_at INTEGER,
    blocked_on TEXT,
    summary TEXT NOT NULL DEFAULT '',
    tags TEXT,
    evidence_ref TEXT,
    question TEXT,
    options TEXT,
    continuation TEXT,
    decision TEXT,
    error TEXT,
    settings TEXT,
    result TEXT,
    data TEXT,
    body TEXT NOT NULL DEFAULT '',
    CONSTRAINT closed_rows_have_a_time CHECK (
        (closed_at IS NULL) = (
            state = 'pending' OR state = 'in-progress' OR state = 'blocked'
            OR state = 'awaiting-runtime'
        )
    ),
    CONSTRAINT work_in_progress_has_a_holder CHECK (state <> 'in-progress' OR holder IS NOT NULL),
    CONSTRAINT blocked_rows_have_a_wait CHECK ((state = 'blocked') = (wait_kind IS NOT NULL))
);
CREATE INDEX item_by_lane ON item (destination, lane, rank, no) WHERE lane IS NOT NULL;
CREATE INDEX item_open ON item (rig, rank, no) WHERE closed_at IS NULL;
CREATE INDEX item_by_rig ON item (rig, no);
CREATE INDEX item_by_due ON item (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX item_by_twin ON item (twin) WHERE twin IS NOT NULL;
CREATE INDEX item_held ON item (holder) WHERE holder IS NOT NULL AND closed_at IS NULL;
CREATE INDEX item_by_parent ON item (parent, closed_at) WHERE parent IS NOT NULL;
CREATE INDEX item_by_wait ON item (wait_kind, blocked_on) WHERE wait_kind IS NOT NULL;
CREATE INDEX item_by_authority ON item (authority) WHERE authority IS NOT NULL;
CREATE INDEX item_failures ON item (rig) WHERE unacked_failure = 1;

CREATE TABLE link (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL DEFAULT '',
    waiter TEXT NOT NULL DEFAULT '',
    target TEXT NOT NULL DEFAULT ''
);
CREATE INDEX link_by_target ON link (target);
CREATE INDEX link_by_waiter ON link (waiter);
