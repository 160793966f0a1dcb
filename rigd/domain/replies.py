"""Idempotency: the first reply to a key is stored with the changes that it reports."""

from typing import Any

from msgspec import json

from rigctl.api.base import AnyOp, Write
from rigctl.errors import Conflict
from rigctl.wire import AUTOMATIC_KEY
from rigd.domain.rules import Rule
from rigd.model.digests import digest
from rigd.store.tx import Tx

KEPT_FOR = 24 * 3_600_000
SWEEP = 2000
COLUMNS = ("id", "seat", "operation", "fingerprint", "subject", "expires_at", "body")
# Whether any seat has used a key. Nearly always none has, and that is all there is to read.
USED = "SELECT DISTINCT id FROM reply WHERE id IN (SELECT value FROM each(:keys))"

_encode = json.Encoder().encode


def run_once(tx: Tx, op: AnyOp, rule: Rule, request: Write) -> tuple[Any, bytes]:
    """Run a write and return its reply and that reply's JSON; for a repeat, only the JSON."""
    key, caller = request.key, tx.caller
    if key is None:
        reply = rule.handle(tx, request)
        return reply, _encode(reply)
    fingerprint = digest(op.name, request.essence(), caller.worker if rule.per_worker else None)
    if tx.look(USED, key) and (first := _first_reply(tx, key, fingerprint)):
        return None, first
    reply = rule.handle(tx, request)
    body = _encode(reply)
    # What had no effect may simply run again.
    if tx.changed and (stored := rule.stored_as(reply) if rule.stored_as else reply) is not None:
        kept = body if stored is reply else _encode(stored)
        expires_at = tx.now + KEPT_FOR if key.startswith(AUTOMATIC_KEY) else None
        row = key, caller.seat, op.name, fingerprint, tx.subject, expires_at, kept.decode()
        tx.append("reply", COLUMNS, row)
        tx.insist(USED, key)
    return reply, body


def _first_reply(tx: Tx, key: str, fingerprint: str) -> bytes | None:
    sql = "SELECT operation, fingerprint, subject, body FROM reply WHERE id = :key AND seat = :seat"
    for operation, first, subject, body in tx.rows(sql, key=key, seat=tx.caller.seat):
        if first != fingerprint:
            raise Conflict(
                "key_conflict",
                f"the key {key!r} was used for another request: {operation} {subject}".rstrip(),
                "repeat that request exactly, or choose a new key",
            )
        return str(body).encode()
    return None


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
