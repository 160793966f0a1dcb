-- The latest transitions, newest first.
SELECT seq, at, item_id AS id, kind, from_state, state, actor, substr(note, 1, 200) AS note
FROM (
    -- One half serves a rig and the other all rigs, so that each can follow an index.
    SELECT * FROM (
        -- With `rig = :rig`, PostgreSQL might read back through other rigs' history.
        SELECT * FROM transitions WHERE rig BETWEEN :rig AND :rig
        ORDER BY rig DESC, seq DESC LIMIT 20000
    ) AS one_rig
    UNION ALL
    SELECT * FROM (
        SELECT * FROM transitions WHERE :rig IS NULL ORDER BY seq DESC LIMIT 20000
    ) AS all_rigs
) AS latest
