"""Who gets in, and what every reply tells the browser to refuse."""

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from rigctl.errors import Denied, NotFound, RigError, Unauthenticated, too_large
from rigd.board.site.render import html
from rigd.board.site.sessions import Session, Sessions
from rigd.server.web import error_reply, json_reply
from rigd.store.jobs import internal_error

routes = web.RouteTableDef()

SESSIONS = web.AppKey("sessions", Sessions)
COOKIE = "rigd_board"
WAY_IN = "rigctl board"

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Address:
    """Where the board is, spelt as browsers spell it: lower case, and no default port."""

    def __init__(self) -> None:
        self.origin = ""
        self.hosts: list[str | None] = []

    def set(self, bound: str, public: str | None) -> None:
        self.origin = str(URL(public or bound).origin())
        # A proxy may pass on the name that the browser used, or put ours in its place.
        self.hosts = [URL(url).host_port_subcomponent for url in (self.origin, bound)]


ADDRESS = web.AppKey("address", Address)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    is_asset = isinstance(response, web.FileResponse)
    response.headers["Cache-Control"] = "no-cache" if is_asset else "no-store"


def session_of(request: web.Request) -> Session:
    secret = request.cookies.get(COOKIE, "")
    session = request.app[SESSIONS].find(request.path[1:].partition("/")[0], secret)
    if session is None:
        raise Unauthenticated("signed_out", "you are not signed in to the board", WAY_IN)
    return session


def _refuse_foreigners(request: web.Request) -> None:
    """Another site may be rebinding its name to this address, or posting a form to it."""
    if request.headers.get("Host", "").lower() not in request.app[ADDRESS].hosts:
        raise Denied("foreign_host", "the board answers only at the address in its link", WAY_IN)
    ours = request.app[ADDRESS].origin
    if request.headers.get("Origin", ours if request.method == "GET" else None) != ours:
        raise Denied("foreign_origin", "that request did not come from the board's own pages")


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    base = None
    try:
        _refuse_foreigners(request)
        if handler is not enter and not request.path.startswith("/static/"):
            base = f"/{session_of(request).path}"
        return await handler(request)
    except RigError as refusal:
        error = refusal
    except web.HTTPRequestEntityTooLarge:
        error = too_large("the form", request.client_max_size)
    except web.HTTPException:
        error = NotFound("no_route", "there is no such page")
    except ConnectionError:
        raise
    except Exception as unexpected:
        error = internal_error(unexpected)
    if request.method == "POST":
        return error_reply(error, request)
    return await html("refused.html", {"error": error, "base": base}, error.status)


@routes.get("/enter", allow_head=False)
async def enter(request: web.Request) -> web.Response:
    session = request.app[SESSIONS].enter(request.query.get("token", ""))
    if session is None:
        raise Unauthenticated("link_used", "this link has been used, or has expired", WAY_IN)
    # A page and not a redirect, after which a link from another site would lose a Strict cookie.
    response = await html("entering.html", {"base": f"/{session.path}"})
    response.set_cookie(
        COOKIE,
        session.secret,
        path=f"/{session.path}/",
        httponly=True,
        samesite="Strict",
        secure=request.app[ADDRESS].origin.startswith("https:"),
    )
    return response


@routes.post("/{session}/leave")
async def leave(request: web.Request) -> web.Response:
    session = session_of(request)
    request.app[SESSIONS].end(session)
    response = json_reply(b'{"go":"/"}')
    response.del_cookie(COOKIE, path=f"/{session.path}/")
    return response
