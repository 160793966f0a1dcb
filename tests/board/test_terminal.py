"""Answering without a browser, the demo on the board, and the page of the docs."""

import json
import os
import pty
import signal
from contextlib import contextmanager

import pytest

from tests.support import docs
from tests.support.board import Visitor, ask
from tests.support.rig import until

sqlite_only = pytest.mark.parametrize("engine", [""], ids=["sqlite"])


@contextmanager
def walking(rig, **env):
    """`rigctl queue resolve` at a terminal. Yields a function that answers its next prompt."""
    ours, theirs = pty.openpty()
    with open(ours, "w", buffering=1) as keyboard, open(theirs) as terminal:
        child = rig.spawn("queue", "resolve", stdin=terminal, env=env)

        def answer(typed, meanwhile=lambda: None):
            shown = ""
            while not shown.endswith("quits): "):
                shown += (letter := child.stdout.read(1))
                assert letter, shown + child.stderr.read()
            meanwhile()
            keyboard.write(typed + "\n")
            return shown

        answer.rest = lambda: "".join(child.communicate(timeout=60))
        try:
            yield answer
        finally:
            child.kill()
            child.wait()


@sqlite_only
def test_resolve_with_no_id_walks_through_the_questions(rig):
    ids = [ask(rig, f"Question {n}\x1b[2J") for n in range(3)]
    ids += [rig.create("human", "Sign it\n\nThe details"), ask(rig), ask(rig)]
    with walking(rig) as answer:
        first = answer("7")
        for part in ("[1/6]", "dev@shop asked", "Question 0\\x1b[2J", "notes.md", "2. No"):
            assert part in first
        assert "no option 7" in answer("2")
        answer("")
        answer("Only on Tuesdays")
        assert "The details" in answer("42")
        answer("q")
        assert "Answered 3 of 6" in answer.rest()
    decisions = [rig.item(id).decision for id in ids]
    assert decisions == ["No", None, "Only on Tuesdays", "42", None, None]


@sqlite_only
def test_options_that_are_numbers_mean_themselves(rig):
    id = ask(rig, "How many workers?", option=["2", "1"])
    with walking(rig) as answer:
        answer("1")
        answer.rest()
    assert rig.item(id).decision == "1"


@sqlite_only
def test_the_walk_shows_a_quicker_answer_and_spares_a_newer_question(rig):
    first, second = ask(rig), ask(rig)

    def answer_and_ask_again():
        rig.human.queue.resolve(second, decision="No")
        rig.advance("1s")
        ask(rig, "Drop the table?", second)

    with walking(rig) as answer:
        answer("1", lambda: rig.human.queue.resolve(first, decision="Not today"))
        assert "was decided: Not today" in answer("1", answer_and_ask_again)
        assert "no longer asks" in answer.rest()
    assert rig.item(second).state == "blocked"


@sqlite_only
def test_the_walk_is_for_a_person_at_a_terminal(rig):
    with walking(rig) as answer:
        assert "Nothing waits" in answer.rest()
    id = ask(rig)
    with walking(rig, RIG_SEAT="dev@shop") as answer:
        assert "only a person" in answer.rest()
    assert "terminal" in rig.cli("queue", "resolve", "--as", "human", input="1\n", code=2).stderr
    assert "--decision" in rig.cli("queue", "resolve", id, code=2).stderr
    assert "ID" in rig.cli("queue", "resolve", "--decision", "Yes", code=2).stderr
    assert rig.item(id).state == "blocked"


def test_the_demo_keeps_a_team_running_with_a_question_to_answer(fresh, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {"TMPDIR": str(scratch), "RIG_SEAT": "someone@else"}
    with fresh.spawn("demo", "--board", "--json", env=env) as demo:
        try:
            person = Visitor(json.loads(demo.stdout.readline())["board"]["url"])
            page = person.page()
            assert "Should search match any word" in page.words
            id = page.html.partition('name="id" value="')[2].partition('"')[0]
            person.do("queue.resolve", id=id, decision="Any word")
            until(lambda: "went on as" in person.page(f"rows/{id}").words)
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert list(scratch.iterdir()) == [] and not os.path.exists(fresh.home.database)


def test_the_examples_in_the_docs_run(fresh, tmp_path):
    printed = docs.run_page(fresh, "docs/board.md", tmp_path)
    assert "/enter?token=" in printed and "The board is off." in printed
    for example in docs.blocks("docs/board.md", "toml"):
        fresh.stop()
        fresh.configure(example)
        assert fresh.human.board.close().was_on is False  # so the daemon accepted it
