"""Storage: one writer, read-only readers and the engines under them. It knows no business verb."""
