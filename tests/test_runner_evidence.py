"""`rigctl work` and `queue process`: an exit code of 0 is not evidence."""

import pytest

from tests.support.rig import until
from tests.support.tamper import sound

CONFIG = 'retry_backoff = 0\n[verifiers.green]\ncommand = ["grep", "green"]\n'


def process(rig, id, script):
    return rig.spawn("queue", "process", id, "--as", "dev@shop", "--", "sh", "-c", script)


@pytest.mark.parametrize(
    ("script", "state"),
    [
        ("true", "exhausted"),
        ('echo red > "$RIG_ARTIFACTS/log"', "exhausted"),
        ('rigctl queue complete "$RIG_ITEM"; true', "exhausted"),
        ('echo green > "$RIG_ARTIFACTS/log"', "done"),
    ],
)
def test_the_runner_succeeds_only_with_the_evidence(rig, script, state):
    rig.restart(CONFIG)
    id = rig.create(require=["log,verifier=green"], max_attempts=1)
    runner = process(rig, id, script)
    runner.communicate(timeout=60)
    assert (rig.item(id).state, runner.returncode == 0) == (state, state == "done")
    assert state == "done" or "lacks evidence" in rig.item(id).error
    sound(rig)


@pytest.mark.parametrize(("then", "state"), [("pass", "done"), ("revoke", "denied")])
def test_the_runner_keeps_its_claim_until_the_row_is_judged_or_denied(rig, then, state):
    rig.restart("[runtimes.sandbox]")
    id = rig.create(require=["log,verdict=qa"], runtime_required=True)
    rig.human.queue.bind_runtime(id, runtime="sandbox")
    runner = process(rig, id, 'echo x > "$RIG_ARTIFACTS/log"')
    until(lambda: rig.listeners(f"evidence {id}"))
    rig.qa.queue.verdict(id, "pass") if then == "pass" else rig.human.queue.revoke_authority(id)
    runner.communicate(timeout=60)
    assert (rig.item(id).state, runner.returncode == 0) == (state, state == "done")
