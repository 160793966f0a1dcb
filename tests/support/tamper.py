"""Editing a test's store behind its daemon's back."""

import sqlite3
import tomllib
from contextlib import closing


def tamper(rig, *statements):
    """Run SQL with the store's triggers out of the way, and put them back."""
    url = tomllib.loads(rig.settings).get("database_url")
    if url is None:
        with closing(sqlite3.connect(rig.home.database)) as db:
            triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
            off, on = zip(*((f"DROP TRIGGER {name}", sql) for name, sql in triggers), strict=True)
            db.executescript(";\n".join(["BEGIN IMMEDIATE", *off, *statements, *on, "COMMIT;"]))
        return
    import psycopg

    switch = "ALTER TABLE event {0} TRIGGER USER; ALTER TABLE item {0} TRIGGER USER".format
    with psycopg.connect(url) as db:
        db.execute(";\n".join([switch("DISABLE"), *statements, switch("ENABLE")]))


def sound(rig):
    """Expect the audit to pass, and return its reply."""
    reply = rig.human.audit.verify()
    assert reply.ok, reply.problems
    return reply


def complaints(rig, **fields):
    """Expect the audit to fail, and return what it says."""
    reply = rig.human.audit.verify(**fields)
    assert not reply.ok
    return "\n".join(problem.message for problem in reply.problems)
