"""The rules. They act only through a `Tx`, which brings the records, the caller and the time."""
