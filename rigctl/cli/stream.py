"""How the stream is shown."""

from typing import Any

from msgspec import json

from rigctl.api.base import Page
from rigctl.api.stream import (
    Emitted,
    ListStream,
    Observation,
    ObservationReply,
    StreamApi,
    WatchStream,
    each_observation,
)
from rigctl.cli.commands import Cli, runs, shows
from rigctl.cli.following import follow
from rigctl.cli.text import facts, local, one_line, say, say_json, short, table


def hints(entry: Observation) -> list[str]:
    seat = entry.hint_destination and f"for {entry.hint_destination}"
    said = entry.interrupt and "interrupt", entry.hint_urgency, entry.hint_type, seat
    return [*(hint for hint in said if hint), *(f"#{tag}" for tag in entry.hint_tags)]


def fate(entry: Observation) -> str:
    if entry.archived_at:
        return "archived"
    if entry.item_id:
        return f"-> {short(entry.item_id)}"
    return "ignored" if entry.classified_at else "new"


@shows(StreamApi.emit)
def show_emitted(reply: Emitted) -> None:
    told = f"; told {reply.told}" if reply.told else ""
    say(f"{reply.item.id} is in the stream of {reply.item.rig}{told}")


@shows(StreamApi.archive)
def show_archived(reply: ObservationReply) -> None:
    say(f"{reply.item.id} archived")


@shows(StreamApi.list)
def show_stream(reply: Page[Observation]) -> None:
    table(
        ("id", "state", "source", "emitted", "hints", "body"),
        ((e.id[-8:], fate(e), e.source, e.created_at, hints(e), e.body) for e in reply.items),
        "No observations.",
    )


@runs(StreamApi.list)
def list_stream(cli: Cli, fields: dict[str, Any]) -> None:
    request = ListStream(**fields)
    if cli.json or cli.quiet or not request.full:
        cli.run(StreamApi.list, request)
        return
    reply = cli.call(StreamApi.list, request)
    for entry in reply.items:  # a table would cut them
        show_whole(entry)
    if reply.truncated:
        say(f"There is more: add --cursor {reply.next_cursor}.")


@shows(StreamApi.show)
def show_observation(reply: ObservationReply) -> None:
    entry = reply.item
    say(f"{entry.id} {fate(entry)}")
    facts(
        [
            ("source", entry.source),
            ("emitted", entry.created_at),
            ("hints", hints(entry)),
            ("classified", entry.classified_at),
            ("row", entry.item_id),
            ("archived", entry.archived_at),
        ]
    )
    say("\n" + entry.body.rstrip("\n"))


def show_whole(entry: Observation) -> None:
    """Later lines are indented, so that none can pass for another observation."""
    said = f" [{one_line(', '.join(hints(entry)))}]" if hints(entry) else ""
    body = entry.body.strip().replace("\n", "\n    ")
    say(f"{entry.seq} {local(entry.created_at)} {entry.id[-8:]} {entry.source}{said}: {body}")


@runs(StreamApi.watch_)
def watch(cli: Cli, fields: dict[str, Any]) -> None:
    def show(entry: Observation) -> None:
        if cli.json:
            say_json(json.encode(entry))
        elif cli.quiet:
            say(entry.id)
        else:
            show_whole(entry)

    follow(cli, StreamApi.watch_, WatchStream(**fields), each_observation, show)
