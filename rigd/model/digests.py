"""Short digests, by which something that is sent again is recognised."""

from hashlib import blake2b

from msgspec import json

canonical = json.Encoder(order="deterministic").encode


def digest(*parts: object) -> str:
    return blake2b(canonical(parts), digest_size=12).hexdigest()
