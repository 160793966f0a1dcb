-- Most entries of these indexes are dead within moments, so merging equal ones is wasted work.
ALTER INDEX item_by_lane SET (deduplicate_items = off);
ALTER INDEX item_open SET (deduplicate_items = off);
ALTER INDEX item_by_due SET (deduplicate_items = off);
ALTER INDEX item_by_twin SET (deduplicate_items = off);
ALTER INDEX item_held SET (deduplicate_items = off);
