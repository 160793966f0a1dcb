"""The runner behind `rigctl work` and `queue process`: one real process for each row."""
