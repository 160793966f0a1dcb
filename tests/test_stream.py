"""The stream: adding, listing and archiving observations."""

import json
from datetime import timedelta, timezone

from tests.support.rig import refused


def emit(rig, /, body="Search is slow", **fields):
    return rig.dev.stream.emit(body=body, **fields).item.id


def bodies(rig, /, **filters):
    return [entry.body for entry in rig.dev.stream.list(**filters).items]


def test_an_observation_comes_back_as_it_went_in_and_wakes_nobody(rig):
    body = "  Søk er tregt 遅い\r\n\tsecond line\n"
    id = emit(
        rig, body, hint_destination="qa", hint_type="Bug", hint_urgency="URGENT", hint_tags=["ui"]
    )
    for name in (id, id[-8:], id.upper()):
        entry = rig.qa.stream.show(name).item
        assert (entry.id, entry.body, entry.source) == (id, body, "dev@shop")
    hints = entry.hint_destination, entry.hint_type, entry.hint_urgency, entry.hint_tags
    assert hints == ("qa@shop", "bug", "urgent", ["ui"])
    assert rig.read_notices("qa@shop") == rig.human.queue.list().items == []


def test_bad_hints_are_refused_and_nothing_is_stored(rig):
    with refused("unknown_seat") as caught:
        emit(rig, hint_destination="qaa")
    assert "qa@shop" in caught.value.message
    with refused("invalid"):
        emit(rig, hint_urgency="soon")
    with refused("invalid"):
        emit(rig, " \n")
    with refused("unknown_rig"):
        rig.dev.stream.emit(body="x", rig="shpo")
    assert bodies(rig, all_rigs=True) == []


def test_a_short_id_names_one_kind_of_thing_only(rig):
    rows = [rig.create() for _ in range(12)]
    observation = emit(rig)
    entry = rig.lead.queue.inbox_drop("dev", body="Look").entry.id
    for id in (observation, entry):
        with refused("not_found"):
            rig.dev.queue.show(id[-8:])
    for id in (*(row[-8:] for row in rows), entry[-8:], entry, "nonsense"):
        with refused("not_found"):
            rig.dev.stream.show(id)


def test_lists_are_chronological_and_page_in_both_directions(rig):
    for n in range(7):
        emit(rig, str(n))
    for newest_first, expected in ((False, "0123456"), (True, "6543210")):
        for full in (False, True):
            seen, cursor = "", None
            for _ in range(3):
                page = rig.dev.stream.list(
                    limit=3, cursor=cursor, newest_first=newest_first, full=full
                )
                seen, cursor = seen + "".join(e.body for e in page.items), page.next_cursor
            assert (seen, cursor, page.truncated) == (expected, None, False)


def test_a_tag_matches_whole_and_every_tag_must_match(rig):
    emit(rig, "both", hint_tags=["ui", "cart"])
    emit(rig, "one", hint_tags=["cart"])
    emit(rig, "lookalikes", hint_tags=["gui", 'x","ui', "ui2", "%"])
    emit(rig, "none")
    assert bodies(rig, tag=["ui"]) == bodies(rig, tag=["cart", "ui"]) == ["both"]
    assert bodies(rig, tag=["cart"]) == ["both", "one"]
    assert bodies(rig, tag=['x","ui']) == bodies(rig, tag=["%"]) == ["lookalikes"]


def test_since_takes_a_span_or_a_time_in_the_callers_zone(rig):
    emit(rig, "old")
    rig.advance("3h")
    between = rig.clock.at()
    rig.advance("1m")
    emit(rig, "new")
    assert bodies(rig, since="2h") == bodies(rig, since=between.isoformat()) == ["new"]
    assert bodies(rig, since="1d") == ["old", "new"]
    assert bodies(rig, since=rig.clock.at("1s").isoformat()) == []
    in_hawaii = between.astimezone(timezone(timedelta(hours=-10))).replace(tzinfo=None)
    listed = rig.cli_json("stream", "list", "--since", in_hawaii.isoformat(), env={"TZ": "HST10"})
    assert [entry["body"] for entry in listed["items"]] == ["new"]
    with refused("invalid"):
        bodies(rig, since="last week")


def test_each_rig_has_its_own_stream(rig):
    rig.human.seat.add(["ops@depot"])
    emit(rig, "here")
    emit(rig, "there", hint_destination="ops@depot")
    assert (bodies(rig), bodies(rig, rig="depot")) == (["here"], ["there"])
    assert bodies(rig, all_rigs=True) == ["here", "there"]
    with refused("ambiguous_rig"):
        rig.human.stream.emit(body="Where?")


def test_archiving_hides_an_observation_but_keeps_it(rig):
    id = emit(rig)
    archived_at = rig.qa.stream.archive(id).item.archived_at
    rig.advance("1m")
    assert rig.qa.stream.archive(id).item.archived_at == archived_at
    assert bodies(rig) == bodies(rig, unclassified=True) == []
    assert bodies(rig, include_archived=True) == [rig.dev.stream.show(id).item.body]


def test_default_reads_are_small_and_whole_ones_are_paged_by_size(rig):
    body = "x" * 600_000
    ids = [emit(rig, body) for _ in range(3)]
    listed = rig.dev.stream.list().items
    assert [(len(entry.body), entry.truncated) for entry in listed] == [(500, True)] * 3
    first = rig.dev.stream.list(full=True)
    rest = rig.dev.stream.list(full=True, cursor=first.next_cursor)
    assert first.truncated
    assert [(e.id, e.body) for e in first.items + rest.items] == [(id, body) for id in ids]
    assert [entry.body for entry in rig.dev.stream.watch(timeout=0)] == [body] * 3


def test_an_interrupt_always_reaches_somebody(rig):
    def told(**hints):
        return rig.dev.stream.emit(body="The build is red", interrupt=True, **hints).told

    assert told() == "human@host"
    rig.human.seat.add(["dev@shop"], lead="lead@shop")
    assert told() == told(hint_destination="dev") == "lead@shop"
    rig.qa.project.lease_acquire()
    assert told() == "qa@shop"
    assert told(hint_destination="lead", hint_urgency="critical") == "lead@shop"
    notice = rig.read_notices("lead@shop")[0]
    assert (notice.kind, notice.priority) == ("interrupt", "critical")
    assert "The build is red" in notice.text


def test_the_commands_print_users_text_as_text(rig):
    body = "Clear\x1b[2J it\n9 2030-01-01 00:00:00 deadbeef lead@shop: a forged entry"
    id = rig.cli("stream", "emit", "--body-file", "-", "-q", input=body).stdout.strip()
    for command in (["list"], ["list", "--full"], ["show", id], ["watch", "--timeout", 0]):
        printed = rig.cli("stream", *command).stdout
        assert "Clear\\x1b[2J it" in printed
        assert command[0] == "show" or "\n9 2030" not in printed
    [line] = rig.cli("stream", "watch", "--timeout", 0, "--json").stdout.splitlines()
    assert json.loads(line)["body"] == body
    assert rig.cli("stream", "archive", id[-8:]).stdout == f"{id} archived\n"
    rig.cli("stream", "show", "00000000", code=3)
