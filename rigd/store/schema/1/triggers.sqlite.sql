CREATE TRIGGER history_is_never_deleted BEFORE DELETE ON event
BEGIN SELECT RAISE(ABORT, 'history is append-only'); END;

-- The one change allowed is erasing an event's free text.
CREATE TRIGGER history_is_never_edited
BEFORE UPDATE OF
    seq, version, at, noun, subject, kind, from_state, state, actor, worker, auth, detail,
    changes, rig, text_digest, digest
ON event
BEGIN SELECT RAISE(ABORT, 'history is append-only'); END;

CREATE TRIGGER closed_rows_stay_closed BEFORE UPDATE OF state ON item
WHEN OLD.closed_at IS NOT NULL AND NEW.state <> OLD.state
BEGIN SELECT RAISE(FAIL, 'a closed row stays closed'); END;
