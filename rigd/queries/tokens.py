"""Listing tokens."""

from rigctl.api import token as api
from rigctl.api.base import Page
from rigctl.api.token import ListTokens, TokenApi
from rigd.domain import tokens
from rigd.domain.identity import require_controller, require_scope, state_of
from rigd.model.item import Item
from rigd.model.token import Token
from rigd.queries.context import Context, cursor_numbers, handler, page

LIVE = (
    "state = 'active' AND (expires_at IS NULL OR expires_at > :now) AND NOT EXISTS "
    "(SELECT 1 FROM item WHERE item.id = token.parent AND closed_at IS NOT NULL)"
)


@handler(TokenApi.list)
async def list_tokens(cx: Context, request: ListTokens) -> Page[api.Token]:
    caller, now = cx.caller, cx.store.now()
    [after] = cursor_numbers(request, 1) or [0]
    seat = None if tokens.manages_tokens(caller) or caller.auth == "unnamed" else caller.seat
    if request.seat:
        named = cx.roster.recognise(request.seat, cx.rig, retired=True).id
        if seat not in (None, named):
            require_controller(caller, "list another seat's tokens")
            require_scope(caller, "admin", "list another seat's tokens")
        seat = named
    where = ["no > :after", *["seat = :seat"] * bool(seat), *[LIVE] * (not request.all)]
    found = await cx.store.find(
        Token,
        f"{' AND '.join(where)} ORDER BY no LIMIT :limit",
        after=after,
        seat=seat,
        now=now,
        limit=request.limit + 1,
    )
    named_parents = [token.parent for token in found if token.parent]
    among = "id IN (SELECT value FROM each(:ids))"
    parents = {item.id: item for item in await cx.store.find(Item, among, ids=named_parents)}

    def shown(token: Token) -> api.Token:
        return tokens.shown(token, state_of(token, parents.get(token.parent or ""), now))

    return page(found, request, shown, lambda token: [token.no])
