-- Open rows, the last to change first.
SELECT id, state, destination, holder, updated_at, summary
FROM items
WHERE closed_at IS NULL AND (rig = :rig OR :rig IS NULL)
ORDER BY updated_at DESC, no DESC
