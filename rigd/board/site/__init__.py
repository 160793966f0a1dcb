"""The board's server and pages."""
