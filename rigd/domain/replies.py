"""Idempotency: the first reply to a key is stored with the changes that it reports.

The calls of a batch may share a key. Each is then known by its place in the batch.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Raw, Struct, json

from rigctl.api.base import AnyOp, Write
from rigctl.errors import Conflict
from rigctl.wire import AUTOMATIC_KEY
from rigd.domain.rules import Rule
from rigd.model.digests import digest
from rigd.store.pending import Joinable
from rigd.store.tx import Tx

KEPT_FOR = 24 * 3_600_000
SWEEP = 500
COLUMNS = Joinable(("id", "seat", "part", "expires_at", "lines"))
# Whether any seat has used a key. Nearly always none has, and that is all there is to read.
USED = "SELECT DISTINCT id FROM reply WHERE id IN (SELECT value FROM each(:keys))"


class Stored(Struct, array_like=True, gc=False):
    """One line of a `reply` row."""

    place: int
    operation: str
    fingerprint: str
    subject: str
    body: Raw


_encode = json.Encoder().encode
_decode_lines = json.Decoder(Stored).decode_lines


def run_once(
    tx: Tx, op: AnyOp, rule: Rule, request: Write, key: str | None, place: int
) -> tuple[Any, bytes]:
    """Run a write and return its reply and that reply's JSON; for a repeat, only the JSON."""
    if key is None:
        reply = rule.handle(tx, request)
        return reply, _encode(reply)
    caller = tx.caller
    fingerprint = digest(op.name, request.essence(), caller.worker if rule.per_worker else None)
    if (earlier := tx.replies.get((key, caller.seat))) is None:
        earlier = tx.replies[key, caller.seat] = _read(tx, key) if tx.look(USED, key) else {}
    if first := earlier.get(place):
        if first.fingerprint != fingerprint:
            raise _conflict(key, first)
        return None, bytes(first.body)
    reply = rule.handle(tx, request)
    body = _encode(reply)
    # What had no effect may simply run again.
    if tx.changed and (safe := rule.stored_as(reply) if rule.stored_as else reply) is not None:
        kept = Raw(body if safe is reply else _encode(safe))
        stored = Stored(place, op.name, fingerprint, tx.subject, kept)
        expires_at = tx.now + KEPT_FOR if key.startswith(AUTOMATIC_KEY) else None
        row = key, caller.seat, len(earlier), expires_at, _encode(stored).decode()
        tx.append("reply", COLUMNS, row)
        if not earlier:  # so this is part 0, which the table refuses if a guess missed a repeat
            tx.insist(USED, key)
        earlier[place] = stored
    return reply, body


def _read(tx: Tx, key: str) -> dict[int, Stored]:
    sql = "SELECT lines FROM reply WHERE id = :key AND seat = :seat"
    rows = tx.rows(sql, key=key, seat=tx.caller.seat)
    return {stored.place: stored for (lines,) in rows for stored in _decode_lines(lines)}


def _conflict(key: str, first: Stored) -> Conflict:
    made = f"{first.operation} {first.subject}".rstrip()
    return Conflict(
        "key_conflict",
        f"the key {key!r} was used for another request: {made}",
        "repeat that request exactly, or choose a new key",
    )


def rewrite(tx: Tx, texts: Sequence[str], change: Callable[[Any], Any]) -> None:
    """Change each stored reply that holds one of these texts, or has one as its subject."""
    patterns = {f"text{n}": f"%{text}%" for n, text in enumerate(texts)}
    holding = " OR ".join(f"lines LIKE :{name}" for name in patterns)
    which = "WHERE id = :id AND seat = :seat AND part = :part"
    for id, seat, part in tx.rows(f"SELECT id, seat, part FROM reply WHERE {holding}", **patterns):
        [(lines,)] = tx.rows(f"SELECT lines FROM reply {which}", id=id, seat=seat, part=part)
        replies = _decode_lines(lines)
        for stored in replies:
            body = bytes(stored.body).decode()
            if any(text == stored.subject or text in body for text in texts):
                stored.body = Raw(_encode(change(json.decode(body))))
        lines = b"\n".join(map(_encode, replies)).decode()
        sql = f"UPDATE reply SET lines = :lines {which}"
        tx.execute(sql, id=id, seat=seat, part=part, lines=lines)
    tx.replies.clear()


def sweep(tx: Tx) -> bool:
    """Delete some replies whose automatic keys have expired. Returns whether more may remain."""
    # A key starts with its maker's time. One from a clock that is ahead is merely kept longer.
    old = f"id > '{AUTOMATIC_KEY}' AND id < :newest"
    expired = f"SELECT id FROM reply WHERE {old} AND expires_at < :now LIMIT {SWEEP}"
    newest = f"{AUTOMATIC_KEY}{(tx.now - KEPT_FOR) * 1_000_000:x}"
    keys = [key for (key,) in tx.rows(expired, newest=newest, now=tx.now)]
    if keys:
        tx.execute(
            "DELETE FROM reply WHERE id IN (SELECT value FROM each(:keys)) AND expires_at < :now",
            keys=keys,
            now=tx.now,
        )
    return len(keys) == SWEEP
