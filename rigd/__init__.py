"""The rigd daemon."""
