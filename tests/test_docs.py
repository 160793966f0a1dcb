"""The docs' examples run, their links lead somewhere, and they leave out no setting."""

import re
import sys
import tomllib

import msgspec
import pytest
from markdown_it import MarkdownIt

from rigd.config import Config
from tests.support.docs import ROOT, blocks, run, run_page

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
PROSE = "".join(page.read_text("utf-8") for page in PAGES)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "handed-off"),
        ("docs/quickstart.md", "refused, with exit code 5"),
        ("docs/concepts.md", "external:the vendor"),
        ("docs/interfaces.md", '"state":"in-progress"'),
    ],
)
def test_a_pages_commands_work(fresh, tmp_path, page, printed):
    assert printed in run_page(fresh, page, tmp_path)


def test_the_python_examples_work(fresh, tmp_path):
    examples = blocks("docs/interfaces.md", "python")
    printed = [run(fresh, [sys.executable, "-c", code], tmp_path) for code in examples]
    assert printed == ["not_holder\n", "100\n"]


def test_the_example_config_is_read():
    [example] = blocks("docs/configuration.md", "toml")
    assert msgspec.convert(tomllib.loads(example), Config).deadlines["overnight"] == 43_200_000


def test_every_setting_and_variable_is_documented():
    def names(schema):
        return {name for part in schema["$defs"].values() for name in part["properties"]}

    index = (ROOT / "docs/configuration.md").read_text("utf-8")
    assert [name for name in Config.__struct_fields__ if f"`{name}`" not in index] == []
    nested = names(msgspec.json.schema(Config))
    assert [name for name in nested if not re.search(rf"[`.]{name}\b", PROSE)] == []
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("rig[dc]*/**/*.py"))
    assert {name for name in re.findall(r"\bRIG_[A-Z_]+", source) if name not in PROSE} == set()


def anchors(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    titles = [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, path)
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_guarantees_name_tests_that_exist():
    tests = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text("utf-8"))
    assert named and [name for name in named if f"def {name}(" not in tests] == []
