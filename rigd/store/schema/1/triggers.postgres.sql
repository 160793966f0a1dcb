CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0]; END $$;

CREATE TRIGGER history_is_never_deleted BEFORE DELETE OR TRUNCATE ON event
EXECUTE FUNCTION refuse('history is append-only');

-- The one change allowed is erasing an event's free text.
CREATE TRIGGER history_is_never_edited
BEFORE UPDATE OF
    seq, version, at, noun, subject, kind, from_state, state, actor, worker, auth, detail,
    changes, rig, text_digest, digest
ON event
EXECUTE FUNCTION refuse('history is append-only');

-- Not BEFORE, which would lock each row in a step of its own.
CREATE TRIGGER closed_rows_stay_closed AFTER UPDATE OF state ON item
FOR EACH ROW WHEN (OLD.closed_at IS NOT NULL AND NEW.state <> OLD.state)
EXECUTE FUNCTION refuse('a closed row stays closed');
