-- How many batches each writing connection has committed. A daemon that has lost its connection
-- learns from this how its last ones ended. It is no part of an export.
CREATE TABLE writer_receipt (
    id TEXT PRIMARY KEY,
    pid INTEGER NOT NULL DEFAULT pg_backend_pid(),
    batches INTEGER NOT NULL DEFAULT 0,
    ended BOOLEAN NOT NULL DEFAULT false,
    used_at TIMESTAMPTZ NOT NULL DEFAULT now()
);

CREATE FUNCTION rigd_decide_again() RETURNS void LANGUAGE plpgsql
AS $$
BEGIN
    RAISE serialization_failure USING
        MESSAGE = 'rigd decided a batch from out-of-date memory',
        HINT = 'Nothing is wrong: it decides the batch again.';
END
$$;
