"""The process and its HTTP interface."""
