"""Requirements: no route to success gets round one."""

import json
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from tests.support import docs
from tests.support.rig import refused, until
from tests.support.tamper import sound

GOOD, BAD = b"all green\n", b"3 failed\n"
VERIFIERS = '[verifiers.green]\ncommand = ["grep", "green"]\n'


def digest(content):
    return sha256(content).hexdigest()


@pytest.fixture
def rig(rig):
    rig.restart(VERIFIERS)
    yield rig
    sound(rig)


def put(rig, id, content=GOOD, seat="dev@shop", **fields):
    return rig.client(seat).artifact.put(id, "log", content=content, **fields).requirement


def must_not_complete(rig, id, seat="dev@shop"):
    with refused("evidence_missing") as caught:
        rig.client(seat).queue.complete(id)
    return caught.value


def test_a_plain_row_needs_nothing(rig):
    id = rig.claimed()
    assert rig.dev.queue.check(id).met
    assert rig.dev.queue.complete(id).item.requires == []
    assert rig.history(id) == ["created", "claimed", "completed"]


@pytest.mark.parametrize(
    "route",
    [
        lambda rig, id: rig.dev.queue.complete(id, result={"log": "trust me"}),
        lambda rig, id: rig.human.queue.complete(id, force=True),
        lambda rig, id: rig.dev.queue.update(id, state="DONE", closure_reason="no-follow-on"),
        lambda rig, id: rig.dev.queue.update(
            id, state="done", closure_reason="handed_off_to", closure_target=rig.create()
        ),
    ],
    ids=["complete", "force", "update", "into-a-plain-row"],
)
def test_no_way_of_closing_succeeds_without_the_evidence(rig, route):
    id = rig.claimed(require=["log"])
    rig.dev.artifact.put(id, "another-name", content=GOOD)
    with refused("evidence_missing"):
        route(rig, id)
    assert rig.item(id).state == "in-progress"


def test_a_persons_answer_does_not_stand_in_for_evidence(rig):
    id = rig.create(destination="human", require=["log"])
    with refused("evidence_missing"):
        rig.human.queue.resolve(id, decision="Fine")
    rig.human.queue.claim(id)
    put(rig, id, seat="human@host")
    assert rig.human.queue.resolve(id, decision="Fine").item.state == "done"


def test_ending_it_otherwise_releases_no_dependent(rig):
    id = rig.claimed(require=["log"])
    later = rig.create(after=[id])
    rig.dev.queue.update(id, state="done", closure_reason="canceled")
    with refused("gated"):
        rig.dev.queue.claim(later)
    assert not rig.lead.queue.show(id, full=True).execution.disposition.succeeded


@pytest.mark.parametrize(
    "pass_on",
    [
        lambda rig, id: rig.dev.queue.handoff(id, to="qa", body="Just close it").created.id,
        lambda rig, id: rig.dev.queue.handoff_and_complete(id, to="qa").created.id,
        lambda rig, id: (
            rig.dev.queue.update(
                id, state="done", closure_reason="escalation", closure_target="qa"
            ).item.successor
        ),
        lambda rig, id: (
            rig.dev.queue.fail(id) and rig.lead.queue.requeue(id, destination="qa").item.id
        ),
        lambda rig, id: rig.lead.queue.fallback(id, destination="qa").item.id,
    ],
    ids=["handoff", "handoff-and-complete", "update", "requeue", "fallback"],
)
def test_requirements_travel_with_the_work_and_receipts_do_not(rig, pass_on):
    id = rig.claimed(require=["log,verifier=green"])
    later = rig.create(after=[id])
    assert put(rig, id).state == "met"
    next_row = pass_on(rig, id)
    must_not_complete(rig, next_row, "qa@shop")
    assert [str(r) for r in rig.qa.queue.claim(next_row).item.requires] == ["log,verifier=green"]
    must_not_complete(rig, next_row, "qa@shop")
    with refused("gated"):
        rig.dev.queue.claim(later)
    put(rig, next_row, seat="qa@shop")
    rig.qa.queue.complete(next_row)
    rig.dev.queue.claim(later)


def test_a_batch_cannot_slip_a_completion_past_a_check(rig):
    id, plain = rig.claimed(require=["log,verifier=green"]), rig.claimed()
    put(rig, id)

    operations = [
        {"op": "artifact.put", "body": {"id": id, "name": "log", "content": "eA==", "wait": 0}},
        {"op": "queue.complete", "body": {"id": id}},
        {"op": "queue.complete", "body": {"id": plain}},
    ]
    _, body = rig.dev.transport().post("batch", json.dumps({"operations": operations}).encode())
    assert [result["status"] for result in json.loads(body)["results"]] == [200, 409, 200]
    assert rig.dev.queue.check(id).requirements[0].state == "failed"


@pytest.mark.parametrize(
    "start_again",
    [
        lambda rig, id: rig.dev.queue.unclaim(id),
        lambda rig, id: (rig.dev.queue.fail(id, retry=True), rig.advance("1m")),
    ],
    ids=["unclaim", "retry"],
)
def test_an_earlier_attempts_receipt_does_not_count(rig, start_again):
    id = rig.claimed(require=["log,verifier=green,verdict=qa"])
    put(rig, id)
    rig.qa.queue.verdict(id, "pass")
    start_again(rig, id)
    assert "claim" in must_not_complete(rig, id).hint
    with refused("wrong_state"):
        put(rig, id)
    rig.dev.queue.claim(id)
    must_not_complete(rig, id)
    assert put(rig, id).state == "awaiting-verdict"
    must_not_complete(rig, id)


def test_a_takeover_starts_afresh_and_the_displaced_worker_cannot_put(rig):
    id = rig.claimed(require=["log"])
    put(rig, id)
    second = rig.client("dev@shop", "second")
    second.queue.claim(id, takeover=True)
    with refused("claim_lost"):
        put(rig, id)
    with refused("evidence_missing"):
        second.queue.complete(id)


def test_evidence_outlasts_a_wait_within_its_attempt(rig):
    id = rig.claimed(require=["log,verdict=qa"])
    put(rig, id)
    rig.dev.queue.block(id, wake_after="1m")
    assert [notice.kind for notice in rig.read_notices("qa@shop")] == ["verdict"]
    rig.qa.queue.verdict(id, "pass")
    rig.advance("2m")
    assert rig.dev.queue.complete(id).item.state == "done"


@pytest.mark.parametrize("check", ["verifier=green", f"sha256={digest(GOOD)}", "verdict=qa"])
def test_an_artifact_replaced_after_its_check_is_checked_again(rig, check):
    id = rig.claimed(require=[f"log,{check}"])
    put(rig, id)
    if "verdict" in check:
        rig.qa.queue.verdict(id, "pass")
    assert rig.dev.queue.check(id).met
    assert put(rig, id, BAD).state in ("failed", "awaiting-verdict")
    must_not_complete(rig, id)
    assert put(rig, id).state == "met"
    rig.dev.queue.complete(id)
    with refused("already_closed"):
        put(rig, id, BAD)


def test_every_requirement_must_be_met_and_the_refusal_names_each(rig):
    id = rig.claimed(require=["log,verifier=green", "patch", "notes"])
    put(rig, id, BAD)
    rig.dev.artifact.put(id, "notes", content=b"")
    message = must_not_complete(rig, id).message
    assert "log was failed by green" in message and "patch has not" in message
    assert "notes" not in message


def test_only_the_holder_puts_evidence(rig):
    id = rig.claimed(require=["log"])
    for seat in ("lead@shop", "qa@shop"):
        with refused("not_holder"):
            put(rig, id, seat=seat)
    assert rig.lead.artifact.put(id, "spec", content=b"x").artifact.attempt == 0
    assert rig.sql("SELECT count(*) FROM content") == [(1,)]


def test_the_holder_cannot_give_its_own_verdict(rig):
    id = rig.claimed(require=["log,verdict"])
    put(rig, id)
    for client in (rig.dev, rig.client("dev@shop", "another-worker")):
        with refused("own_verdict"):
            client.queue.verdict(id, "pass")
    with refused("human_required"):
        rig.client().queue.verdict(id, "pass")
    must_not_complete(rig, id)
    second = rig.dev.queue.handoff(id, to="qa").created.id
    rig.qa.queue.claim(second)
    put(rig, second, seat="qa@shop")
    with refused("own_verdict"):
        rig.dev.queue.verdict(second, "pass")
    rig.lead.queue.verdict(second, "pass")
    rig.qa.queue.complete(second)


def test_a_named_judge_alone_decides_and_is_never_given_the_work(rig):
    id = rig.claimed(require=["log,verdict=qa"])
    with refused("evidence_missing"):
        rig.qa.queue.verdict(id, "pass")
    put(rig, id)
    for client in (rig.lead, rig.human):
        with refused("denied"):
            client.queue.verdict(id, "pass")
    with refused("invalid"):
        rig.dev.queue.handoff(id, to="qa")
    rig.human.seat.retire("qa@shop", to="lead@shop")
    assert rig.lead.queue.verdict(id, "PASS").receipt.verifier == "lead@shop"
    rig.dev.queue.complete(id)


def test_an_objection_stands_until_its_own_judge_withdraws_it(rig):
    id = rig.claimed(require=["log,verdict"])
    put(rig, id)
    rig.qa.queue.verdict(id, "fail", note="It skips the hard test")
    assert "It skips the hard test" in rig.read_notices("dev@shop")[-1].text
    rig.lead.queue.verdict(id, "pass")
    assert put(rig, id).state == "failed"
    must_not_complete(rig, id)
    rig.qa.queue.verdict(id, "pass")
    rig.dev.queue.complete(id)


def test_a_verdict_cannot_land_on_a_file_that_its_judge_has_not_read(rig):
    id = rig.claimed(require=["log,verdict=qa"])
    put(rig, id)
    read = rig.qa.artifact.get(id).artifact.digest
    put(rig, id, BAD)
    with refused("digest_required"):
        rig.qa.queue.verdict(id, "pass")
    with refused("artifact_changed"):
        rig.qa.queue.verdict(id, "pass", digest=read)
    with refused("invalid"):
        rig.qa.queue.verdict(id, "pass", digest=digest(BAD)[:1])
    assert rig.qa.queue.verdict(id, "fail", digest=digest(BAD)[:8]).receipt.digest == digest(BAD)


def test_a_judge_is_asked_once_the_other_checks_pass_and_only_while_it_matters(rig):
    def asked(seat="qa@shop"):
        sql = "SELECT text FROM notice WHERE seat = :seat AND kind = 'verdict'"
        return [text for (text,) in rig.sql(sql, seat=seat)]

    id = rig.claimed(require=["log,verifier=green,verdict=qa", "notes,verdict"])
    put(rig, id, BAD)
    assert asked() == []
    put(rig, id)
    rig.dev.artifact.put(id, "notes", content=b"x")
    assert f"--name log --digest {digest(GOOD)[:12]}" in asked()[0]
    with refused("invalid"):
        rig.qa.queue.verdict(id, "pass")
    rig.qa.queue.verdict(id, "pass", name="log", digest=digest(GOOD))
    assert asked() == [] and len(asked("lead@shop")) == 1
    rig.dev.queue.unclaim(id)
    assert asked("lead@shop") == []


@pytest.mark.parametrize("ending", ["verdict", "cancel"])
def test_check_waits_for_a_verdict_or_for_the_rows_end(rig, ending):
    id = rig.claimed(require=["log,verdict=qa"])
    put(rig, id)
    assert not rig.dev.queue.check(id).met
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(rig.dev.queue.check, id, verdicts=True, wait="1m")
        until(lambda: rig.listeners(f"evidence {id}"))
        rig.qa.queue.verdict(id, "pass") if ending == "verdict" else rig.lead.queue.cancel(id)
        assert waiting.result(30).met == (ending == "verdict")


@pytest.mark.parametrize(
    ("specs", "code"),
    [
        (["../log"], "invalid"),
        (["-rf"], "invalid"),
        ([",verdict"], "invalid"),
        (["log,command=rm"], "invalid"),
        (["log,sha256=abc"], "invalid"),
        (["log,verdict=qa,verdict=lead"], "invalid"),
        (["log,verdict=dev"], "invalid"),
        (["log", "log,verdict"], "invalid"),
        (["log,verifier=touch pwned"], "unknown_verifier"),
        (["log,verifier"], "unknown_verifier"),
        (["log,verdict=quality"], "unknown_seat"),
    ],
)
@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_requirement_that_could_never_be_met_is_refused(rig, specs, code):
    with refused(code):
        rig.create(require=specs)
    assert rig.lead.queue.list().items == []


def test_show_full_tells_the_whole_chain(rig):
    id = rig.claimed(require=[" log , Verifier=green, verdict=QA"], priority="urgent")
    rig.lead.artifact.put(id, "spec.md", content=b"# Spec")
    put(rig, id, BAD)
    rig.dev.queue.fail(id, error="Three tests fail", retry=True)
    rig.lead.queue.fallback(id, destination="lead")
    rig.advance("1m")
    rig.lead.queue.claim(id)
    put(rig, id, seat="lead@shop")
    rig.qa.queue.verdict(id, "pass", digest=digest(GOOD), note="Read \x1b[2Jit")
    rig.lead.queue.complete(id)

    assert rig.dev.queue.show(id).execution is None
    chain = rig.dev.queue.show(id, full=True).execution
    assert (chain.submission.destination, chain.submission.priority) == ("dev@shop", "urgent")
    assert [(a.number, a.holder, a.ending) for a in chain.attempts] == [
        (1, "dev@shop", "failed"),
        (2, "lead@shop", "completed"),
    ]
    assert [
        (r.kind, r.verifier, r.passed, r.attempt, r.digest)
        for a in chain.attempts
        for r in a.receipts
    ] == [
        ("artifact", "rigd", True, 1, digest(BAD)),
        ("verifier", "green", False, 1, digest(BAD)),
        ("artifact", "rigd", True, 2, digest(GOOD)),
        ("verifier", "green", True, 2, digest(GOOD)),
        ("verdict", "qa@shop", True, 2, digest(GOOD)),
    ]
    assert chain.disposition.succeeded and "passed by green and qa@shop" in chain.disposition.why
    said = rig.cli("queue", "show", id, "--full").stdout
    headings = ["Submission", "Attachments", "Attempt 1", "Attempt 2", "Disposition"]
    assert [line for line in said.splitlines() if line in headings] == headings
    assert "FAILED the verifier green" in said and "Three tests fail" in said and "\x1b" not in said


def test_the_how_to_runs(fresh, tmp_path):
    assert "passed by tests and qa@shop" in docs.run_page(fresh, "docs/evidence.md", tmp_path)


def test_a_pools_rows_require_what_it_was_told(rig):
    rig.lead.pool.init("chores", items=["a"], require=["log"])
    id = rig.dev.queue.claim(from_="chores").item.id
    must_not_complete(rig, id)
    put(rig, id)
    assert rig.dev.queue.complete(id).item.state == "done"
