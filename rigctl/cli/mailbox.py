"""How inboxes and outboxes are shown."""

from rigctl.api.base import Page
from rigctl.api.mailbox import Absorbed, Entry, EntryReply, MailboxApi
from rigctl.cli.commands import shows
from rigctl.cli.queue import status
from rigctl.cli.text import facts, one_line, say, short, table


def progress(entry: Entry) -> str:
    if entry.state == "pending":
        return "told" if entry.told else "dropped"
    if entry.reason:
        return f"{entry.state}: {one_line(entry.reason, 50)}"
    return f"{entry.state} -> {short(entry.item_id)}" if entry.item_id else entry.state


@shows(MailboxApi.inbox_drop, MailboxApi.outbox_record)
def show_sent(reply: EntryReply) -> None:
    say(f"{reply.entry.id} {reply.entry.state} for {reply.entry.destination}")


@shows(MailboxApi.inbox_deny)
def show_denied(reply: EntryReply) -> None:
    say(f"{reply.entry.id} denied; {reply.entry.sender} is told why")


@shows(MailboxApi.inbox_absorb)
def show_absorbed(reply: Absorbed) -> None:
    say(f"{reply.entry.id} absorbed -> {status(reply.item)}")


@shows(MailboxApi.inbox_show, MailboxApi.inbox_read)
def show_entry(reply: EntryReply) -> None:
    entry = reply.entry
    say(f"{entry.id} {progress(entry) if entry.state == 'pending' else entry.state}")
    facts(
        [
            ("route", f"{entry.sender} -> {entry.destination}"),
            ("urgency", entry.urgency),
            ("tags", entry.tags),
            ("sent", entry.created_at),
            ("answered", entry.answered_at),
            ("row", entry.item_id),
            ("reason", entry.reason),
        ]
    )
    say("\n" + entry.body.rstrip("\n"))


@shows(MailboxApi.inbox_pending)
def show_inbox(reply: Page[Entry]) -> None:
    table(
        ("id", "urgency", "sender", "dropped", "body"),
        ((e.id[-8:], e.urgency, e.sender, e.created_at, e.body) for e in reply.items),
        "No entries.",
    )


@shows(MailboxApi.outbox_list)
def show_outbox(reply: Page[Entry]) -> None:
    table(
        ("id", "destination", "sent", "state", "body"),
        ((e.id[-8:], e.destination, e.created_at, progress(e), e.body) for e in reply.items),
        "No entries.",
    )
