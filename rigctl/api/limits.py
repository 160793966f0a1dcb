"""Sizes past which a request is refused with `too_large`."""

BODY = 1 << 20
NOTE = 64 << 10
SUMMARY = 4 << 10
NAME = 1 << 10
REQUEST = 64 << 20
BATCH = 1000
CHANNEL = 64 << 10  # bytes of a batch on a channel, which never waits for room in memory
TAGS = 64
JSON_DEPTH = 64
JSON_VALUES = 4_000_000  # in one request
DEPENDENCIES = 1000
IMPORT = 100_000
ARTIFACT = 256 << 20
PAGE = 10_000
