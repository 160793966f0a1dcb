"""Reading inboxes and outboxes."""

from collections.abc import Callable, Sequence

from rigctl.api.base import Page
from rigctl.api.mailbox import Entry, EntryReply, ListInbox, ListOutbox, MailboxApi, ShowEntry
from rigd.domain import mailbox
from rigd.domain.notices import notice_id
from rigd.model.intake import Message
from rigd.queries.context import Context, cursor_numbers, handler, page
from rigd.queries.intake import LISTED_BODY, named, previews


async def _presenter(
    cx: Context, messages: Sequence[Message], room: int | None
) -> Callable[[Message], Entry]:
    """A destination has been told once its notice is delivered, or gone."""
    rows = await cx.store.rows(
        "SELECT subject FROM notice "
        "WHERE id IN (SELECT value FROM each(:ids)) AND delivered_at = 0",
        ids=[notice_id(m.id, m.destination) for m in messages if m.state == "pending"],
    )
    unheard = {id for (id,) in rows}
    return lambda m: mailbox.shown(m, told=m.state != "recorded" and m.id not in unheard, room=room)


def _whose(cx: Context, name: str | None) -> str:
    return cx.roster.recognise(name, cx.rig, retired=True).id if name else cx.caller.seat


@handler(MailboxApi.inbox_pending)
async def inbox(cx: Context, request: ListInbox) -> Page[Entry]:
    rank, no = cursor_numbers(request, 2) or (0, 0)
    where = (
        "destination = :seat AND state = 'pending' AND (rank, no) > (:rank, :no) "
        f"ORDER BY rank, no LIMIT {request.limit + 1}"
    )
    seat = _whose(cx, request.destination)
    found = await previews(cx.store, Message, where, seat=seat, rank=rank, no=no)
    return page(found, request, await _presenter(cx, found, LISTED_BODY), lambda m: (m.rank, m.no))


@handler(MailboxApi.outbox_list)
async def outbox(cx: Context, request: ListOutbox) -> Page[Entry]:
    [before] = cursor_numbers(request, 1) or [1 << 62]
    among = "AND state IN (SELECT value FROM each(:states))" if request.state else ""
    where = f"sender = :seat AND no < :before {among} ORDER BY no DESC LIMIT {request.limit + 1}"
    seat = _whose(cx, request.sender)
    found = await previews(cx.store, Message, where, seat=seat, before=before, states=request.state)
    return page(found, request, await _presenter(cx, found, LISTED_BODY), lambda m: [m.no])


@handler(MailboxApi.inbox_show)
async def show(cx: Context, request: ShowEntry) -> EntryReply:
    message = await named(cx, Message, request.id)
    return EntryReply((await _presenter(cx, [message], None))(message))
