-- The latest transitions, newest first.
SELECT t.seq, t.at, t.item_id AS id, t.kind, t.from_state, t.state, t.actor,
    substr(t.note, 1, 200) AS note
FROM transitions AS t
WHERE (SELECT rig FROM items WHERE id = t.item_id) = :rig OR :rig IS NULL
ORDER BY t.seq DESC
