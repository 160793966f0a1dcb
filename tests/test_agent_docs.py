"""The pages on agents and notices do what they say."""

import pytest

from rigd import config
from rigd.config.notify import Notify, Route
from rigd.wakes.tmux import LINE
from tests.support import docs


def test_the_five_minute_guide_ends_with_the_person_hearing_the_outcome(fresh, tmp_path):
    printed = docs.run_page(fresh, "docs/agents.md", tmp_path)
    assert "decided: shop 1.2.0 (asked: Print 1.2.0, or shop 1.2.0?). Continue: Add" in printed
    assert printed.splitlines()[-1].endswith("ended done: Works")


def test_the_commands_of_the_page_on_notices_run(fresh, tmp_path):
    assert "[assigned]" in docs.run_page(fresh, "docs/notices.md", tmp_path)


@pytest.mark.parametrize("settings", docs.blocks("docs/notices.md", "toml"), ids=len)
def test_each_recipe_is_a_valid_config(fresh, settings):
    fresh.configure(settings)
    assert config.load(fresh.home) != config.Config()


def test_every_notify_setting_and_the_tmux_line_are_documented():
    page = (docs.ROOT / "docs/notices.md").read_text("utf-8")
    names = {*Notify.__struct_fields__, *Route.__struct_fields__} - {"routes"}
    assert [name for name in names if f"| `{name}` |" not in page] == []
    assert LINE in page
