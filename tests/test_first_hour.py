"""What a row must say to a reader who remembers nothing, and what a new user trips over."""

import pytest

from tests.support.rig import refused

QUESTION = "Search the archive too?"


def ask(rig):
    id = rig.claimed()
    rig.dev.queue.block(
        id,
        on="human",
        summary=QUESTION,
        evidence_ref="search.md",
        option=["Yes, all of it", "No"],
        continuation="Finish, then hand to qa",
    )
    return id


def test_a_handoffs_note_reaches_a_seat_that_claims_without_reading_its_notices(rig):
    id = ask(rig)
    rig.human.queue.resolve(id, decision="No")
    rig.dev.queue.handoff(id, to="qa", note="Ready on the branch search")
    for command in (["queue", "claim", "--next"], ["brief"]):
        printed = rig.cli(*command, "--as", "qa").stdout
        assert "continue: Ready on the branch search" in printed
        assert f"asked: {QUESTION}" in printed
        assert "hand to qa" not in printed, "that was dev's note to itself"


def test_a_continuation_that_nobody_has_had_yet_survives_a_handoff(rig):
    created = rig.dev.queue.handoff(ask(rig), to="lead", note="I am away").created
    assert created.continuation == "Finish, then hand to qa\n\nI am away"


def test_redaction_finds_a_handoffs_note_and_question_in_the_next_row(rig):
    id = ask(rig)
    rig.human.queue.resolve(id, decision="No")
    created = rig.dev.queue.handoff(id, to="qa", note="pw hunter2").created
    rig.human.audit.redact(id)
    left = str(rig.sql("SELECT * FROM item") + rig.sql("SELECT * FROM event"))
    assert created.id in left and "hunter2" not in left and QUESTION not in left


def test_a_decision_is_never_shown_without_its_question(rig):
    id = ask(rig)
    rig.human.queue.resolve(id, decision="No")
    for command in (["wait"], ["brief"], ["queue", "show", id], ["queue", "transitions", id]):
        assert QUESTION in rig.cli(*command, "--as", "dev").stdout, command
    rig.advance("15m")
    [reminder] = rig.read_notices("dev@shop")
    assert QUESTION in reminder.text


def test_a_second_claim_points_to_what_the_first_left_behind(rig):
    id = rig.create()
    assert "earlier" not in rig.cli("queue", "claim", id, "--as", "dev").stdout
    rig.dev.queue.unclaim(id, note="Half done, on the branch search")
    assert f"transitions {id[-8:]}" in rig.cli("queue", "claim", id, "--as", "dev").stdout


def test_history_says_what_a_row_was_blocked_on(rig):
    id, blocker = rig.claimed(), rig.create("qa@shop")
    rig.dev.queue.block(id, on=blocker)
    rig.dev.queue.block(id, on="external:the vendor", wake_after="1h")
    blocks = rig.dev.queue.transitions(id).items[-2:]
    assert [entry.detail for entry in blocks] == [{"on": blocker}, {"on": "external"}]


def test_a_person_sees_the_options_as_options(rig):
    ask(rig)
    assert rig.view("escalations")[0]["options"] == ["Yes, all of it", "No"]
    for command in (["brief"], ["view", "show", "escalations"]):
        assert "Yes, all of it | No" in rig.cli(*command, "--as", "human").stdout
    csv = rig.cli("view", "show", "escalations", "--format", "csv").stdout
    assert csv.endswith('"[""Yes, all of it"",""No""]"\n')


def test_a_worker_that_claims_twice_is_not_sent_to_take_over_from_itself(rig):
    worker = rig.client("dev@shop", "a")
    id = worker.queue.claim(rig.create()).item.id
    assert "you hold" in rig.cli("queue", "claim", id, "--as=dev", "--worker=a", code=4).stderr
    with refused("already_claimed"):
        worker.queue.claim(id)


@pytest.mark.parametrize(
    ("text", "finds"),
    [
        *[(text, True) for text in ("écrire à ZOË", "ПРИВЕТ", "ë [v1.*]? 5%_^\\", "検索")],
        *[(text, False) for text in ("é*zoë", "é.rire", "é?rire", "é_rire", "[éx]crire")],
    ],
)
def test_search_ignores_case_in_every_script_and_has_no_wildcards(rig, text, finds):
    rig.create(body="Title\nÉcrire à Zoë [V1.*]? 5%_^\\ Привет 検索")
    assert bool(rig.human.queue.list(search=text).items) == finds


def test_help_puts_every_command_under_a_heading(fresh):
    for group in ([], ["queue"]):
        shown = fresh.cli(*group, "--help").stdout
        assert "More:" not in shown and "Commands:" not in shown
    assert "did you mean queue create?" in fresh.cli("create", code=2).stderr
