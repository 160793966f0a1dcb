"""Making the PostgreSQL login that custom views run as."""

import secrets
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import psycopg
from psycopg import errors, sql

from rigctl.errors import Denied, Unavailable
from rigd.store.postgres.database import Database
from rigd.store.sandbox.base import MEMORY_BYTES, RELATIONS

PREFIX = "rigd_views_"


def as_user(url: str, user: str, password: str | None) -> str:
    """The same database's URL, for another user."""
    parts = urlsplit(url.strip())
    login = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "")
    query = [pair for pair in parse_qsl(parts.query) if pair[0] not in ("user", "password")]
    return parts._replace(
        netloc=f"{login}@{parts.netloc.rpartition('@')[2]}", query=urlencode(query, quote_via=quote)
    ).geturl()


def set_up(store_url: str, admin_url: str, current: str | None) -> tuple[str, str]:
    """Make the login, or give the `current` one a new password. Returns its role and its URL.

    Each daemon has a role of its own, so setting up one never locks another out.
    """
    role = urlsplit(current or "").username or ""
    if not role.startswith(PREFIX):
        role = PREFIX + secrets.token_hex(4)
    password = secrets.token_urlsafe(24)
    try:
        with Database(store_url).connect() as owner, Database(admin_url).connect() as admin:
            [(schema,)] = owner.execute("SELECT current_schema()")
            _create(admin, role, password, schema)
            _grant(owner, role, schema)
    except errors.InsufficientPrivilege as error:
        raise Denied(
            "denied",
            f"the database says: {error.diag.message_primary}",
            "name a user that may create roles: --admin-user NAME --admin-password-file FILE",
        ) from None
    except psycopg.OperationalError as error:
        cause = f"cannot log in to the database: {str(error).splitlines()[0]}"
        raise Unavailable("unavailable", cause, "check --admin-user and its password") from None
    return role, as_user(store_url, role, password)


def _create(admin: psycopg.Connection[object], role: str, password: str, schema: str) -> None:
    name = sql.Identifier(role)
    # Hashed here, so that the password is in no statement that the server might log.
    hashed = admin.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
    with admin.transaction():
        if not admin.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [role]).fetchone():
            admin.execute(sql.SQL("CREATE ROLE {} NOINHERIT").format(name))
        admin.execute(sql.SQL("ALTER ROLE {} LOGIN PASSWORD {}").format(name, hashed.decode()))
        admin.execute(sql.SQL("ALTER ROLE {} SET search_path = {}").format(name, schema))
        if admin.info.parameter_status("is_superuser") == "on":  # nobody else may set this
            limit = MEMORY_BYTES >> 10
            admin.execute(sql.SQL("ALTER ROLE {} SET temp_file_limit = {}").format(name, limit))


def _grant(owner: psycopg.Connection[object], role: str, schema: str) -> None:
    names = {
        "role": sql.Identifier(role),
        "database": sql.Identifier(owner.info.dbname),
        "schema": sql.Identifier(schema),
        "relations": sql.SQL(", ").join(map(sql.Identifier, RELATIONS)),
    }
    grants = sql.SQL(
        "GRANT CONNECT ON DATABASE {database} TO {role};"
        "GRANT USAGE ON SCHEMA {schema} TO {role};"
        "GRANT SELECT ON {relations} TO {role}"
    )
    owner.execute(grants.format(**names))
