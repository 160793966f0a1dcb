"""The process that runs one statement on SQLite: a job on stdin, and its outcome on stdout.

It is run by its path and imports nothing of rigd's, so that it starts quickly.
"""

import marshal
import os
import signal
import sqlite3
import sys

NICENESS = 5  # on a busy machine, the daemon's writes come first
HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE)
TABLE_FUNCTIONS = ("json_each", "json_tree")


def confine(uri: str, relations: tuple[str, ...], memory: int, longest: int) -> sqlite3.Connection:
    """A connection on which a statement can read these relations, and do nothing else.

    An authorizer cannot hide a table: it is not asked about the columns of `JOIN … USING`. So the
    store is attached under a name that nobody can guess, and each name in it that is not a
    relation is shadowed by a broken view. The relations still see their own tables.
    """
    store = f"store_{os.urandom(16).hex()}"
    db = sqlite3.connect(":memory:", uri=True, isolation_level=None, cached_statements=0)
    db.text_factory = lambda data: data.decode(errors="replace")
    db.execute(f"PRAGMA hard_heap_limit = {memory}")
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute("ATTACH ? AS ?", (uri, store))
    names = f"SELECT name FROM {store}.sqlite_master WHERE type IN ('table', 'view')"
    for (name,) in db.execute(names).fetchall():
        if name not in relations and not name.startswith("sqlite_"):
            db.execute(f'CREATE VIEW "{name}" AS SELECT * FROM "{name} (it is private)"')
    for name in TABLE_FUNCTIONS:  # their first use declares a table, which the authorizer refuses
        db.execute(f"SELECT * FROM {name}('[]')").fetchall()
    built_in = db.execute("SELECT name FROM pragma_function_list WHERE builtin").fetchall()
    functions = {name for (name,) in built_in} - {"load_extension", "sqlite_log"}

    def authorize(action: int, table: str | None, name: str | None, *where: str | None) -> int:
        if action == sqlite3.SQLITE_READ:
            # With no column named, it only counts rows, perhaps those of the statement's own CTE.
            allowed = where[0] == store or table in TABLE_FUNCTIONS or not name
            allowed = allowed and not str(table).lower().startswith("sqlite_")
        else:
            allowed = name in functions if action == sqlite3.SQLITE_FUNCTION else action in HARMLESS
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
    db.set_authorizer(authorize)
    return db


def main() -> tuple[str, object]:
    uri, relations, seconds, memory, room, sql, params, most = marshal.load(sys.stdin.buffer)
    try:
        db = confine(uri, relations, memory, room)
    except sqlite3.Error as error:
        return "unreadable", str(error)
    os.nice(NICENESS)
    # The kernel ends it, even in the middle of one slow function, and even if the daemon has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        cursor = db.execute(sql, params)
        columns, rows = [column[0] for column in cursor.description or ()], []
        for _, row in zip(range(most), cursor, strict=False):
            room -= len(marshal.dumps(row))
            if room < 0:
                return "too big", None
            rows.append(row)
    except MemoryError:
        return "too hungry", None
    except sqlite3.DataError:
        return "too big", None
    except sqlite3.Error as error:
        return "broken", str(error)[:1000].replace("table: main.", "table: ")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return "table", (columns, rows)


if __name__ == "__main__":
    sys.stdout.buffer.write(marshal.dumps(main()))  # type: ignore[arg-type]
