"""`rigctl setup`, in a home folder of the test's own."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigctl.agents import jsonc
from rigctl.cli.main import run
from tests.support.rig import BIN

THEIR_JSON = """\
// My settings, "quoted" /* and */ commented
{
    "url": "https://example.org/*not-a-comment*/", // trailing
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}] // loud
    },
    /* servers */
    "mcpServers": {"other": {"command": "other", "env": {"KEY": "sk-private"}}},
    "名前": 1.50
    // last words
}
"""
THEIR_TOML = """\
# My settings
model = "large"  # for now

[mcp_servers.other]
command = "other"

# About profiles
[profiles.fast]
model = "small"
"""
FILES = {
    "claude": {".claude/settings.json": THEIR_JSON, ".claude.json": THEIR_JSON},
    "codex": {".codex/hooks.json": THEIR_JSON, ".codex/config.toml": THEIR_TOML},
    "gemini": {".gemini/settings.json": THEIR_JSON},
}
SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("    ", "\t"),
}


@pytest.fixture
def setup(capsys):
    def run_setup(*arguments, code=0):
        assert run(["setup", *arguments]) == code
        return "".join(capsys.readouterr())

    return run_setup


def write(files):
    for name, text in files.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_bytes(text.encode())


def tree(folder=None):
    folder = folder or Path.home()
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in files}


def load(name):
    return jsonc.load(tree()[name].removeprefix("\ufeff"))


def commands(settings):
    return {
        event: [h["command"].removeprefix(f"{BIN}/") for group in groups for h in group["hooks"]]
        for event, groups in settings["hooks"].items()
    }


def test_claude_code_gets_hooks_an_idle_waiter_a_server_and_a_skill(setup):
    assert "Next: rigctl seat run" in setup("claude")
    settings = json.loads(tree()[".claude/settings.json"])
    assert commands(settings) == {
        "SessionStart": ["rig-hook start"],
        "UserPromptSubmit": ["rig-hook prompt"],
        "PostToolUse": ["rig-hook tool"],
        "Stop": ["rig-hook stop", "rig-hook idle"],
    }
    stop, idle = settings["hooks"]["Stop"][0]["hooks"]
    assert "asyncRewake" not in stop and idle["asyncRewake"] and idle["timeout"] >= 86_400
    server = {"command": str(BIN / "rigctl"), "args": ["mcp"]}
    assert json.loads(tree()[".claude.json"]) == {"mcpServers": {"rig": server}}
    assert tree()[".claude/skills/rig/SKILL.md"].startswith("---\nname: rig\ndescription: ")


def test_codex_is_told_to_pass_the_seat_to_its_server(setup):
    assert "/hooks" in setup("codex")
    assert commands(load(".codex/hooks.json"))["Stop"] == ["rig-hook stop"]
    server = tomllib.loads(tree()[".codex/config.toml"])["mcp_servers"]["rig"]
    assert {"RIG_SEAT", "RIG_WORKER", "RIG_HOME", "RIG_TOKEN"} <= set(server["env_vars"])
    assert server["tool_timeout_sec"] == 600 and ".agents/skills/rig/SKILL.md" in tree()


def test_gemini_gets_its_own_event_names_milliseconds_and_no_secret(setup, monkeypatch):
    monkeypatch.setenv("RIG_TOKEN", "rig_private")
    setup("gemini")
    settings = load(".gemini/settings.json")
    events = ["SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "PreCompress"]
    assert list(settings["hooks"]) == events
    assert settings["mcpServers"]["rig"]["env"] == {"RIG_TOKEN": "$RIG_TOKEN"}
    [stop] = settings["hooks"]["AfterAgent"][0]["hooks"]
    assert stop["timeout"] == 10_000
    uninstalled = stop["command"].replace("rig-hook", "rig-hook-gone")
    assert subprocess.run(["sh", "-c", uninstalled], capture_output=True).returncode == 0


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("client", FILES)
def test_it_previews_is_idempotent_and_remove_restores_every_byte(setup, client, saved_as):
    theirs = {name: SAVED_AS[saved_as](text) for name, text in FILES[client].items()}
    write(theirs)
    preview = setup(client, "--dry-run")
    assert "Would update" in preview and "rig-hook stop" in preview and "sk-private" not in preview
    assert tree() == theirs

    setup(client)
    installed = tree()
    for name, text in theirs.items():
        kept = iter(installed[name])
        assert all(character in kept for character in text), "it only adds"
        assert saved_as != "windows" or "\n" not in installed[name].replace("\r\n", "")
    assert commands(load(next(iter(theirs))))["Stop"][0] == "say done"
    assert "already set up" in setup(client) and tree() == installed

    setup(client, "--remove", "--dry-run")
    assert tree() == installed
    setup(client, "--remove")
    assert tree() == theirs


@pytest.mark.parametrize("client", FILES)
def test_remove_leaves_no_file_that_setup_made(setup, client):
    assert "not set up" in setup(client, "--remove")
    setup(client)
    setup(client, "--remove")
    assert tree() == {}


def test_it_follows_a_moved_installation_and_keeps_what_the_user_added(setup):
    handlers = [{"type": "command", "command": c} for c in ("'/o ld/rig-hook' stop", "say done")]
    server = {"command": "/old/rigctl", "args": ["mcp", "--as", "dev@shop"], "env": {"A": "1"}}
    write({".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": handlers}]}})})
    write({".claude.json": json.dumps({"mcpServers": {"rig": server}})})
    setup("claude")
    stop = commands(load(".claude/settings.json"))["Stop"]
    assert stop == ["say done", "rig-hook stop", "rig-hook idle"]
    assert load(".claude.json")["mcpServers"]["rig"] == server | {"command": str(BIN / "rigctl")}


@pytest.mark.parametrize(
    "text",
    ["", 'model = "large"', "mcp_servers = {}\n", "[mcp_servers]\n", THEIR_TOML],
    ids=range(5),
)
def test_removing_the_codex_server_keeps_what_was_written_after_it(setup, text):
    write({".codex/config.toml": text})
    setup("codex")
    later = '\n# Added later\n[tui]\ntheme = "dark"\n'
    write({".codex/config.toml": tree()[".codex/config.toml"] + later})
    assert tomllib.loads(tree()[".codex/config.toml"])["mcp_servers"]["rig"]["args"] == ["mcp"]
    setup("codex", "--remove")
    assert tree() == {".codex/config.toml": text + later}


@pytest.mark.parametrize(
    ("client", "name", "text", "cause"),
    [
        ("claude", ".claude.json", '{\n"a": 1,\n}', "line"),
        ("claude", ".claude/settings.json", '{"hooks": []}', "hooks should be"),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": {}}}', "Stop should be a list"),
        ("claude", ".claude.json", '{"mcpServers": {"rig": {"command": "x"}}}', "not rigd's"),
        ("claude", ".claude/skills/rig/SKILL.md", "My own skill", "did not write"),
        ("codex", ".codex/config.toml", "model = ", "line 1"),
        ("gemini", ".gemini/settings.json", "[]", "should be"),
    ],
    ids=range(7),
)
def test_a_file_that_it_cannot_edit_is_named_and_nothing_changes(capsys, client, name, text, cause):
    write({name: text})
    assert run(["setup", client]) in (1, 4)
    complaint = capsys.readouterr().err
    assert name in complaint and cause in complaint
    assert tree() == {name: text}


def test_a_linked_file_stays_linked_and_keeps_its_mode(setup, tmp_path):
    real, link = tmp_path / "dotfiles.json", Path.home() / ".claude.json"
    real.write_text("{}\n")
    real.chmod(0o640)
    link.symlink_to(real)
    setup("claude")
    assert link.is_symlink() and "rig" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    setup("claude", "--remove")
    assert link.read_text() == "{}\n"


def test_a_project_or_a_clients_own_variable_chooses_the_folder(setup, tmp_path, monkeypatch):
    (shop := tmp_path / "shop").mkdir()
    monkeypatch.chdir(shop)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "work"))
    setup("claude", "--project")
    setup("claude")
    assert {".mcp.json", ".claude/settings.local.json"} < set(tree(shop))
    assert {".claude.json", "settings.json"} < set(tree(tmp_path / "work"))
    assert tree() == {}


GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' // }, " \n', "/* ,] */"])
VALUES = st.sampled_from(["1", '"//"', '"\\""', "[1, {}]", '{"a": /* } */ null}'])


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(GAPS, GAPS, VALUES, GAPS), max_size=4), GAPS)
def test_an_edit_changes_one_member_and_no_comment(members, last):
    parts = (f'{a}"k{n}"{b}:{value}{c}' for n, (a, b, value, c) in enumerate(members))
    text = "{" + ",".join(parts) + last + "}"
    data = jsonc.load(text)
    added = jsonc.add(text, [], "new", [1])
    assert jsonc.load(added) == data | {"new": [1]}
    assert jsonc.remove(added, ["new"]).split() == text.split() or not members
    for key in data:
        assert jsonc.load(jsonc.remove(text, [key])) == {k: v for k, v in data.items() if k != key}
