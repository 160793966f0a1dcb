-- The latest transitions, newest first.
-- One half serves a rig and the other all rigs, so that each can follow an index.
SELECT seq, at, item_id AS id, kind, from_state, state, actor, substr(note, 1, 200) AS note
FROM transitions
WHERE rig = :rig
UNION ALL
SELECT seq, at, item_id, kind, from_state, state, actor, substr(note, 1, 200)
FROM transitions
WHERE :rig IS NULL
ORDER BY seq DESC
