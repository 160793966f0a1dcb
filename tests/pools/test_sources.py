"""Files as people really save them."""

import json
import os

import pytest

from rigctl import sources
from rigctl.fanout import read_manifest
from rigctl.files import read_text
from tests.pools.support import one_engine, rows
from tests.support.rig import refused

TASKS = """\
---
title: Launch
---
# Parser

- [ ] Fix the *café* page
- [x] Done already
- [X] Add tests
+ [ ] 日本語を直す
* [ ] Add tests
  with a second line

  - a note
  - [ ] A subtask
  ```
  - [ ] in a fence, in a task
  ```

## Lexer

1. [ ] Add tests
2) [ ] Исправить
- not a task, though [ ] is here
- [ ]
- [link](https://example.com)

> - [ ] Quoted

~~~md
- [ ] in a fence
~~~

<!--
- [ ] in a comment
-->
"""
ENTRIES = [{"id": 1, "title": "Café – 1"}, "two", 3.5]
SAVED = {
    "plain": lambda text: text.encode(),
    "marked": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "spaces": lambda text: (text.replace("\n", "  \n") + "\n \n").encode(),
    "unended": lambda text: text.rstrip("\n").encode(),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.mark.parametrize("saved", SAVED)
def test_a_task_list_gives_every_unticked_task_once_in_order_and_nothing_else(file, saved):
    entries = sources.from_checklist(file(SAVED[saved](TASKS)))
    notes = "- a note\n```\n- [ ] in a fence, in a task\n```"
    assert [(entry["body"], entry["section"]) for entry in entries] == [
        ("Fix the *café* page", "Parser"),
        ("日本語を直す", "Parser"),
        (f"Add tests\nwith a second line\n\n{notes}", "Parser"),
        ("A subtask", "Parser"),
        ("Add tests", "Lexer"),
        ("Исправить", "Lexer"),
        ("Quoted", "Lexer"),
    ]
    assert entries[3]["under"].startswith("Add tests")


def test_a_deeply_nested_task_is_not_dropped(file):
    text = "".join(f"{'  ' * n}- [ ] Level {n}\n" for n in range(30))
    assert len(sources.from_checklist(file(text))) == 30


@one_engine
def test_ticking_a_task_does_not_hide_a_new_one_with_the_same_words(rig, file):
    rig.cli("pool", "init", "todo", "--checkbox", file("- [ ] Fix\n- [ ] Fix\n"))
    reply = rig.cli_json(
        "pool", "add", "todo", "--checkbox", file("- [x] Fix\n" + "- [ ] Fix\n" * 2)
    )
    assert (reply["added"], reply["skipped"], len(rows(rig))) == (1, 1, 3)


@pytest.mark.parametrize(
    "line", ["-[ ] Tight", "- [] Empty", "- [ ]Glued", "[ ] Bare", "• [ ] Dot"]
)
def test_a_box_that_markdown_would_pass_over_is_named(file, line):
    with refused("invalid") as caught:
        sources.from_checklist(file(f"- [ ] Fine\n{line}\n"))
    assert "line 2" in caught.value.message


def test_a_file_with_no_tasks_is_refused_but_a_finished_list_is_not(file):
    with refused("invalid"):
        sources.from_checklist(file("- milk\n- eggs\n"))
    assert sources.from_checklist(file("- [x] milk\n")) == []


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ENTRIES, indent=2, ensure_ascii=False),
        "\n\n".join(json.dumps(entry, ensure_ascii=False) for entry in ENTRIES),
        "\n\ufeff".join(json.dumps(entry, indent=2) for entry in ENTRIES),
    ],
    ids=["array", "lines", "joined files"],
)
def test_json_reads_like_a_clean_file(file, saved, text):
    assert sources.from_file(file(SAVED[saved](text + "\n"))) == ENTRIES


def test_a_line_separator_within_a_string_does_not_end_its_line(file):
    assert sources.from_file(file('"a\u2028b\x85c"\n')) == ["a\u2028b\x85c"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('"a"\n{"id": \n', "line 3"),
        ('"a"\n2024-01-31\n', "line 2"),
        ('"a"\n{"n": NaN}', "line 2"),
        ('"a"\n{"n": 1e999}', "line 2"),
        ('"a"\n{"n": 1, "n": 2}', "'n' twice"),
        ("[1,\n2,]", "line 2"),
        ('{"tasks": ["a", "b"]}', "'tasks'"),
        (" \n", "empty"),
        ('"a"\n"café"'.encode("cp1252"), "line 2"),
        ('"a"'.encode("utf-16-le"), "NUL"),
    ],
)
def test_a_bad_file_is_refused_by_its_line(file, content, named):
    with refused("invalid") as caught:
        sources.from_file(file(content))
    assert named in caught.value.message


def test_a_legacy_encoding_is_read_once_it_is_named(file, monkeypatch):
    monkeypatch.setenv("RIG_ENCODING", "windows-1252")
    for encoding in ("cp1252", "utf-8-sig", "utf-16"):  # a byte-order mark still wins
        assert read_text(file("Café – 5 €\r\n".encode(encoding)), "body", 100) == "Café – 5 €\r\n"
    monkeypatch.setenv("RIG_ENCODING", "klingon")
    with refused("invalid"):
        read_text(file("x"), "body", 100)


def test_a_folder_gives_its_visible_files_by_name(tmp_path):
    root = tmp_path / "docs [v2]"
    for name in ("b.md", "a.txt", "ü/c.md", ".git/config", ".DS_Store", "Thumbs.db"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"\xff")
    entries = sources.from_folder(str(root))
    assert [entry["name"] for entry in entries] == ["a.txt", "b.md", "ü/c.md"]
    assert entries[0]["body"] == str(root / "a.txt")
    assert [entry["name"] for entry in sources.from_folder(str(root), "*.md")] == ["b.md"]
    for path, glob in ((root / "missing", None), (root / "a.txt", None), (root, "../*")):
        with refused("invalid"):
            sources.from_folder(str(path), glob)


@one_engine
def test_every_kind_of_source_is_read_on_the_callers_side(rig, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/list.md").write_text("- [ ] Task\n")
    (tmp_path / "items.json").write_text('["filed"]')

    def add(*source, **options):
        return rig.cli_json("pool", "init", "todo", *source, cwd=tmp_path, **options)

    assert add("--items", "-", input='"piped"\n')["added"] == 1
    assert add("--source", '{"source": "inline", "items": [1, 2]}')["added"] == 2
    for kind, flag, path in (
        ("file", "--items", "items.json"),
        ("checkbox", "--checkbox", "in/list.md"),
        ("folder", "--folder", "in"),
    ):
        assert add("--source", json.dumps({"source": kind, "path": path}))["added"] == 1
        assert add(flag, os.path.join(".", path))["skipped"] == 1
    assert add("--source", '{"source": "ftp"}', code=1)["error"]["code"] == "invalid"
    add("--items", "items.json", "--folder", "in", code=2)
    add("--folder", "", code=2)
    assert len(rows(rig)) == 6


@pytest.mark.parametrize("saved", SAVED)
def test_a_manifest_reads_like_a_clean_file(file, saved):
    items = [{"ref": 1, "body": "Café"}, {"ref": "ü", "body": "直す", "after": [1]}]
    text = json.dumps({"scope": "s", "items": items}, indent=1, ensure_ascii=False)
    scope, children = read_manifest(file(SAVED[saved](text)))
    assert scope == "s"
    assert [(c.ref, c.body, c.after) for c in children] == [
        ("1", "Café", None),
        ("ü", "直す", ["1"]),
    ]


@pytest.mark.parametrize("refs", ["a", "ab"])
def test_a_manifest_may_be_json_lines_however_few(file, refs):
    lines = "".join(json.dumps({"ref": ref, "body": "Go"}) + "\n" for ref in refs)
    assert [child.ref for child in read_manifest(file(lines))[1]] == list(refs)


def test_a_misspelt_field_of_a_manifest_is_named_with_its_entry(file):
    items = [{"ref": "a", "body": "Go"}, {"ref": "b", "body": "Go", "afer": ["a"]}]
    with refused("invalid") as caught:
        read_manifest(file(json.dumps({"items": items})))
    assert "entry 2 ('b')" in caught.value.message and "afer" in caught.value.message


def test_a_manifest_of_workflows_is_read_too(file):
    task = {"title": "Fix #7", "instructions": "Fix issue 7.", "skill": {"name": "fix"}}
    wrapped = {"type": "task", "priority": 0, "maxAttempts": 2, "payload": {"task": task}}
    direct = {"workflowType": "User", "title": "T", "initialParameters": {"instructions": "Go"}}
    workflows = [{"ref": "gh#7", "request": wrapped}, {"ref": "b", "request": direct}]
    scope, (a, b) = read_manifest(file(json.dumps({"batchScope": "s", "workflows": workflows})))
    assert (scope, a.ref, a.summary, a.body) == ("s", "gh#7", "Fix #7", "Fix issue 7.")
    assert (a.priority, a.max_attempts) == ("routine", 2)
    assert a.data == {"type": "task", "payload": {"task": {"skill": {"name": "fix"}}}}
    assert (b.summary, b.body, b.priority) == ("T", "Go", None)
