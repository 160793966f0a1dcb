"""The pages on pools, the runner and fan-out do what they say."""

import json
import os
import sys

from tests.support.docs import blocks, run, run_page
from tests.support.rig import BIN

STAND_IN = """#!/bin/sh
cat >>prompts
echo '{"type": "result", "session_id": "s", "result": "Done", "total_cost_usd": 0.35}'
"""


def run_python(rig, page, folder):
    [code] = blocks(page, "python")
    return run(rig, [sys.executable, "-c", code], folder)


def test_a_headless_agent_drains_a_checklist(fresh, tmp_path):
    (agent := tmp_path / "bin/claude").parent.mkdir()
    agent.write_text(STAND_IN)
    agent.chmod(0o755)
    path = os.pathsep.join([str(agent.parent), str(BIN), os.defpath])
    printed = run_page(fresh, "docs/pools.md", tmp_path, {"PATH": path})
    assert "added 1, skipped 2" in printed
    assert "repository.\n\nAdd a --verbose flag\n" in (tmp_path / "prompts").read_text()
    pool = fresh.human.pool.status("todo").pool
    assert (pool.done, pool.pending, pool.spent_usd) == (3, 0, 0.82)
    assert run_python(fresh, "docs/pools.md", tmp_path) == "1 3\n"


def test_commands_run_on_rows(fresh, tmp_path):
    printed = run_page(fresh, "docs/work.md", tmp_path)
    assert "2 done" in printed and "1 done, $0.02" in printed


def test_a_parent_fans_out_and_joins(fresh, tmp_path):
    printed = run_page(fresh, "docs/fanout.md", tmp_path)
    assert "(3 done). Continue: Write the release note" in printed
    assert printed.count("Submitted 3, verified 3: 3 new") == 2
    [example] = blocks("docs/fanout.md", "json")
    assert json.loads(example).keys() == json.loads((tmp_path / "result.json").read_text()).keys()
    run_python(fresh, "docs/fanout.md", tmp_path)
