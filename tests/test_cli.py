"""The command line, as whole processes."""

import os
import pty
import re
import subprocess
import sys
from datetime import UTC, datetime

import click
import pytest

from rigctl.api.queue import Create
from rigctl.cli.tree import root
from rigd.domain.opening import create_row
from rigd.model.caller import Caller

pytestmark = pytest.mark.parametrize("engine", [""], ids=["sqlite"])  # the engine is not at stake
HOSTILE = "Hi \x1b]0;title\x07 \x1b[2J \x9b31m \u202eevil\rover"


def test_a_day_of_work(rig, tmp_path):
    (tmp_path / "brief.md").write_text("Build the search page\n\nAny title word matches.\n")
    rig.human.seat.add(["dev-impl@my-rig", "build-checker@my-rig"])

    def run(*arguments):
        return rig.cli(*arguments, env={"RIG_SEAT": "dev-impl@my-rig"}, cwd=tmp_path).stdout

    def fresh_row():
        line = run(
            *("queue", "create", "--destination", "dev-impl@my-rig", "--body-file", "brief.md"),
            *("--mission", "search-experience", "--slice", "01-search-page"),
        )
        assert line.count("\n") == 1
        return line.split()[0]

    id = fresh_row()
    assert "Any title word matches." in run("queue", "claim", id)
    assert "in-progress" in run("queue", "update", id, "--note", "halfway")
    assert id[-8:] in run("queue", "list", "--owned")
    assert "working" in run("view", "show", "pickup")
    done = ("--state", "done", "--closure-reason", "no-follow-on", "--note", "one loose end")
    assert "done" in run("queue", "update", id, *done)
    assert "one loose end" in run("queue", "transitions", id)
    assert "mission:search-experience" in run("queue", "show", id)

    id = fresh_row()
    assert "handed-off" in run("queue", "handoff", id, "--to", "build-checker@my-rig")
    id = fresh_row()
    assert "blocked" in run("queue", "block", id, "--on", "external:CI", "--wake-after", "15m")
    assert "external:CI" in run("view", "show", "held")
    assert len(run("queue", "list", "-a", "-A", "-q").split()) == 4


def test_text_comes_back_as_it_went_in(rig):
    body = "  Ünï 検索\n\n\ttabs and trailing space \n\n"
    made = rig.cli("queue", "create", "--destination", "dev", "--body-file", "-", "-q", input=body)
    assert rig.cli_json("queue", "show", made.stdout.strip(), "--full")["item"]["body"] == body


def test_users_text_stays_text_in_a_terminal(rig):
    id = rig.claimed(body=HOSTILE, data=[HOSTILE])
    rig.dev.queue.update(id, note=HOSTILE)
    rig.dev.queue.block(id, on="human", summary=HOSTILE, evidence_ref="x", continuation=HOSTILE)
    for command in (
        ("queue", "show", id),
        ("queue", "show", id, "--json"),
        ("queue", "list"),
        ("queue", "transitions", id),
        ("view", "show", "held"),
        ("wait", "--as", "human"),
        ("queue", "show", "Hi \u202eevil"),
    ):
        done = rig.cli(*command, code=None)
        assert "Hi" in done.stdout + done.stderr
        assert not re.search("[\x1b\x07\x9b\u202e]", done.stdout + done.stderr), command


def test_each_kind_of_failure_has_its_exit_code(rig):
    id = rig.claimed()
    for code, name, command in (
        (1, "invalid", ("queue", "create", "--destination", "dev", "--body", " ")),
        (1, "invalid", ("queue", "complete", id, "--result", "{oops")),
        (1, "invalid", ("queue", "block", id, "--wake-at", "tomorrow")),
        (2, "usage", ("queue", "create", "--destination", "dev")),
        (2, "usage", ("queue", "craete")),
        (3, "not_found", ("queue", "show", "00000000")),
        (4, "already_claimed", ("queue", "claim", id, "--as", "dev")),
        (5, "not_holder", ("queue", "complete", id, "--as", "qa")),
    ):
        error = rig.cli_json(*command, code=code)["error"]
        assert (error["code"], set(error)) == (name, {"code", "message", "hint"})
        plain = rig.cli(*command, code=code)
        assert plain.stdout == "" and plain.stderr.count("\n") <= 2
    rig.cli("wait", "--as", "qa", "--timeout", "0", code=7)
    assert rig.cli_json("queue", "claim", "--next", "--as", "qa")["item"] is None
    rig.stop()
    assert rig.cli_json("queue", "list", code=6)["error"]["code"] == "not_running"


def test_a_time_without_a_zone_is_the_callers(rig):
    command = "queue", "create", "--destination", "dev", "--body", "Go"
    item = rig.cli_json(*command, "--not-before", "2090-01-01T09:00", env={"TZ": "Asia/Tokyo"})
    assert datetime.fromisoformat(item["item"]["not_before"]) == datetime(2090, 1, 1, tzinfo=UTC)


def test_an_unnamed_caller_is_a_person_only_at_a_terminal(rig):
    id = rig.create("human")
    command = "queue", "resolve", id, "--decision", "Yes"
    assert "--as human" in rig.cli(*command, code=5).stderr
    ours, theirs = pty.openpty()
    with open(ours), open(theirs) as terminal:
        child = rig.spawn(*command, stdin=terminal)
        assert "done" in child.communicate()[0]
    assert rig.human.queue.transitions(id).items[-1].auth == "terminal"


def test_default_reads_are_small_and_say_how_to_get_more(rig):
    def create(tx):
        tx.caller = Caller("lead@shop", "agent", "shop")
        return [create_row(tx, Create(destination="dev", body="word " * 2000)) for _ in range(5000)]

    item = rig.write(create)[0]
    rig.write(lambda tx: [tx.change(item, "note", {}, "note " * 2000) for _ in range(2000)])
    for most, way, command in (
        (20_000, "--cursor", ("queue", "list")),
        (3000, "--full", ("queue", "show", item.id)),
        (60_000, "--cursor", ("queue", "transitions", item.id)),
        (25_000, "--limit", ("view", "show", "recently-active")),
        (25_000, "--limit", ("view", "show", "activity")),
        (2000, "more", ("brief", "--as", "dev")),
    ):
        printed = rig.cli(*command).stdout
        assert len(printed) < most and way in printed, command


def test_a_closed_pipe_is_not_an_error_to_print(rig):
    rig.create()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        assert rig.spawn("queue", "list", stdout=pipe).communicate()[1] == ""


def test_a_common_command_imports_nothing_heavy(rig):
    script = (
        "import sys; from rigctl.cli.main import run; code = run(sys.argv[1:]);"
        "print(*sys.modules, file=sys.stderr); sys.exit(code)"
    )
    heavy = {"aiohttp", "asyncio", "rich", "rigd", "ssl", "http", "sqlite3", "subprocess", "mcp"}
    for verb in (
        ("create", "--destination", "dev", "--body", "Go"),
        ("claim", "--next"),
        ("list",),
    ):
        done = subprocess.run(
            [sys.executable, "-c", script, "queue", *verb],
            env=rig.environment(RIG_SEAT="dev@shop"),
            capture_output=True,
            text=True,
            check=True,
        )
        assert heavy.isdisjoint(done.stderr.split())
        assert "rigctl.api.pool" not in done.stderr


def test_every_command_has_help(engine):
    def walk(command, context):
        yield command, context
        for name in command.list_commands(context) if isinstance(command, click.Group) else ():
            child = command.get_command(context, name)
            yield from walk(child, click.Context(child, context, name))

    top = root()
    for command, context in walk(top, click.Context(top, info_name="rigctl")):
        assert command.help, context.command_path
        assert context.command_path in command.get_help(context)
