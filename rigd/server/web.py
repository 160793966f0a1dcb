"""What every HTTP route needs: the daemon's parts, the caller's credentials and JSON replies."""

from functools import lru_cache

from aiohttp import web
from msgspec import json

from rigctl import __version__
from rigctl.errors import Conflict, RigError, invalid
from rigd.domain.identity import bad_token
from rigd.model.caller import Credentials, Proof
from rigd.model.token import digest_of, id_of, without_secrets
from rigd.queries.context import Service
from rigd.server.checks import check_name

SERVICE = web.AppKey("service", Service)
NAMES = ("Rig-Seat", "Rig-Worker", "Rig-Terminal")
HEADERS = {"Content-Type": "application/json", "Rig-Version": __version__}


def header(request: web.Request, name: str) -> str | None:
    return _checked(name, request.headers.get(name))


def _checked(name: str, value: str | None) -> str | None:
    if value is None:
        return None
    try:
        value.encode()
    except UnicodeEncodeError:
        raise invalid(f"the header {name} is not UTF-8") from None
    return check_name(name, value)  # type: ignore[no-any-return]


def proof_of(request: web.Request) -> Proof | None:
    given = request.headers.get("Authorization")
    if given is None:
        return None
    scheme, _, secret = given.partition(" ")
    id = id_of(secret := secret.strip())
    if id is None or scheme.lower() != "bearer":
        raise bad_token()
    return Proof(id, digest_of(secret))


def credentials_of(request: web.Request) -> Credentials:
    headers = request.headers
    if "Rig-Store" in headers and not request.app[SERVICE].store.engine.shared:
        raise Conflict(
            "wrong_store",
            "RIG_DATABASE_URL is set, but the daemon that is running started without it, on SQLite",
            "to switch: rigctl daemon stop; or unset RIG_DATABASE_URL",
        )
    return _credentials(proof_of(request), *map(headers.get, NAMES))


@lru_cache(maxsize=1024)
def _credentials(proof: Proof | None, *names: str | None) -> Credentials:
    seat, worker, terminal = map(_checked, NAMES, names, strict=True)
    return Credentials(seat, worker, terminal, proof)


def json_reply(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, headers=HEADERS)


def error_body(error: RigError, request: web.Request) -> bytes:
    request.app[SERVICE].traffic.errors[error.code] += 1
    reply = error.as_json()
    theirs = request.headers.get("Rig-Version", __version__)
    unknown = error.code == "unknown_operation" or "unknown field" in error.message
    if unknown and theirs != __version__ and theirs.isascii():
        reply["error"] = {
            "code": "version_mismatch",
            "message": f"{error.message}: the client is {theirs} and the daemon is {__version__}",
            "hint": "restart the daemon from the newer version: rigctl daemon stop",
        }
    # Errors quote what they were sent, and a secret may have been pasted in the wrong place.
    return without_secrets(json.encode(reply).decode()).encode()


def error_reply(error: RigError, request: web.Request) -> web.Response:
    reply = json_reply(error_body(error, request), error.status)
    if error.status == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply
