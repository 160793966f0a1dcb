"""Running the examples of a page of the docs. A block that is not for running has another label."""

import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    """The text of a page's fenced blocks in this language, in order."""
    tokens = MarkdownIt().parse((ROOT / page).read_text("utf-8"))
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def run(rig, command, folder, env=None):
    """Run a program against a rig, and expect it to succeed. Returns what it printed."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=rig.environment(**env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_page(rig, page, folder, env=None):
    """Run a page's `sh` blocks in one shell, which stops at the first command that fails."""
    script = "".join(blocks(page, "sh"))
    assert script, f"{page} has no sh blocks"
    return run(rig, ["bash", "-euxo", "pipefail", "-c", script], folder, env)
