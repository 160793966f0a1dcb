"""Tokens: what each scope may do, who may issue them, and how they end."""

import json
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead
from pathlib import Path

import pytest

from rigctl.api import operations
from rigd.domain import notices, schedule
from rigd.store.hub import EVENTS
from tests.support.rig import refused, until
from tests.support.tamper import sound
from tests.support.tokens import bearer, http, with_token


def test_the_caller_is_the_tokens_seat_and_history_says_so(rig):
    dev, _ = with_token(rig)
    id = dev.queue.claim(rig.create()).item.id
    claim = rig.human.queue.transitions(id).items[-1]
    assert (claim.actor, claim.auth) == ("dev@shop", "token")
    assert dev.queue.whoami().seat == "dev@shop"


def test_a_token_cannot_act_as_another_seat(rig):
    _, issued = with_token(rig)
    assert bearer(rig, issued.secret, "DEV").queue.whoami().seat == "dev@shop"
    for other in ("qa@shop", "human"):
        with refused("identity_conflict"):
            bearer(rig, issued.secret, other).queue.whoami()
        with refused("identity_conflict"):
            bearer(rig, issued.secret, other).queue.create(destination="dev", body="x")


def test_a_wrong_token_never_falls_back_to_the_declared_seat(rig):
    _, issued = with_token(rig)
    right_id = issued.secret[:13] + "0" * 64
    for secret in (right_id, "rig_00000000_" + issued.secret[13:], "rig_x"):
        with refused("bad_token"):
            bearer(rig, secret, "dev@shop").queue.list()
        with refused("bad_token"):
            bearer(rig, secret, "dev@shop").queue.create(destination="qa", body="x")
    for header in ("", "Bearer", "Basic " + issued.secret):
        reply = http(rig, "POST", "/v1/queue.list", headers={"Authorization": header})
        assert (reply.status, reply.getheader("WWW-Authenticate")) == (401, "Bearer")


def test_each_scope_reaches_only_its_own_operations(rig):
    reader, worker, admin = (with_token(rig, scope=s)[0] for s in ("read", "work", "admin"))
    id = rig.create()
    assert [item.id for item in reader.queue.list().items] == [id]
    with refused("out_of_scope"):
        reader.queue.claim(id)
    with refused("out_of_scope"):
        reader.queue.claim(next=True, wait=1)
    worker.queue.claim(id)
    with refused("out_of_scope"):
        worker.seat.add(["new@shop"])
    admin.seat.add(["new@shop"])
    assert [c.queue.whoami().controller for c in (reader, worker, admin)] == [False, False, True]


def test_a_read_token_may_call_no_write():
    assert [name for name, op in operations().items() if op.writes and op.scope == "read"] == []


def test_only_a_persons_token_opens_a_persons_gate(rig):
    id = rig.claimed()
    rig.dev.queue.block(id, on="human", summary="Ship it?", evidence_ref="notes.md")
    with refused("human_required"):
        with_token(rig, "lead@shop", "admin")[0].queue.resolve(id, decision="yes")
    with refused("out_of_scope"):
        with_token(rig, "human", "read")[0].queue.resolve(id, decision="yes")
    with_token(rig, "human", "work")[0].queue.resolve(id, decision="yes")
    assert rig.item(id).state == "in-progress"


def test_nobody_issues_more_power_than_they_have(rig):
    for agent in (rig.dev, rig.client(), with_token(rig)[0]):
        with refused("human_required"):
            agent.token.issue(seat="dev@shop")
    with refused("out_of_scope"):
        with_token(rig, "human", "work")[0].token.issue(scope="admin")
    admin, _ = with_token(rig, "lead@shop", "admin")
    assert admin.token.issue(seat="qa").token.issuer == "lead@shop"
    with refused("human_required"):
        admin.token.issue(seat="human")


def test_a_seat_lends_a_fanout_token_only_for_its_own_row_and_lifetime(rig):
    dev, own = with_token(rig, expires="1h")
    parent = rig.claimed()
    with refused("human_required"):
        dev.token.issue(scope="fanout", parent=rig.create("qa@shop"))
    with refused("human_required"):
        dev.token.issue(seat="qa", scope="fanout", parent=parent)
    lent = dev.token.issue(scope="fanout", parent=parent[-8:], expires="2d")
    assert (lent.token.parent, lent.token.expires_at) == (parent, own.token.expires_at)
    rig.human.token.revoke(own.token.id)
    with refused("token_revoked"):
        bearer(rig, lent.secret).queue.show(parent)


def test_a_fanout_token_is_denied_by_default_and_dies_with_its_parent(rig):
    parent = rig.claimed()
    fan, issued = with_token(rig, scope="fanout", parent=parent)
    for call in (fan.seat.list, fan.token.list, lambda: fan.queue.complete(parent)):
        with refused("out_of_scope"):
            call()
    assert http(rig, "GET", "/v1/events", issued.secret).status == 403
    rig.dev.queue.complete(parent)
    with refused("token_ended"):
        fan.queue.create(destination="qa", body="x")
    with refused("token_ended"):
        fan.queue.show(parent)
    assert rig.human.token.list().items == []
    assert rig.human.token.list(all=True).items[0].state == "ended"
    with refused("already_closed"):
        rig.human.token.issue(seat="dev", scope="fanout", parent=parent)


@pytest.mark.parametrize(
    "fields", [{"scope": "fanout"}, {"parent": "0" * 8}, {"scope": "root"}, {"expires": "0"}]
)
def test_a_bad_request_issues_nothing(rig, fields):
    with refused("invalid"):
        rig.human.token.issue(seat="dev", **fields)
    assert rig.human.token.list(all=True).items == []


def test_a_token_is_revoked_by_a_manager_or_by_itself(rig):
    (dev, first), (qa, second) = with_token(rig), with_token(rig, "qa@shop")
    with refused("human_required"):
        dev.token.revoke(second.token.id)
    assert [token.id for token in dev.token.list().items] == [first.token.id]
    with refused("human_required"):
        dev.token.list(seat="qa")
    assert dev.token.revoke(first.token.id).token.state == "revoked"
    assert rig.human.token.revoke(second.secret).token.id == second.token.id
    assert rig.human.token.revoke(second.token.id[-8:]).token.state == "revoked"
    for client in (dev, qa):
        with refused("token_revoked"):
            client.queue.list()
    with refused("not_found"):
        rig.human.token.revoke("token-00000000")


def test_a_revocation_stops_the_next_write_of_the_same_commit(rig):
    _, issued = with_token(rig)
    create = {"op": "queue.create", "body": {"destination": "qa", "body": "x"}}
    calls = [create, {"op": "token.revoke", "body": {"id": issued.token.id}}, create]
    reply = http(rig, "POST", "/v1/batch", issued.secret, json.dumps({"operations": calls}))
    assert [result["status"] for result in json.load(reply)["results"]] == [200, 200, 401]


def test_a_retired_seats_tokens_do_not_return_with_it(rig):
    dev, _ = with_token(rig)
    rig.human.seat.retire("dev@shop", to="qa")
    rig.human.seat.add(["dev@shop"])
    with refused("token_revoked"):
        dev.queue.list()


def test_a_read_token_does_not_keep_a_lease_alive(rig):
    id, (reader, _) = rig.create(), with_token(rig, scope="read")
    rig.dev.queue.claim(id, lease="10m")
    rig.advance("9m")
    reader.queue.show(id)
    rig.advance("2m")
    assert "lapsed" in rig.history(id)


def test_expiry_does_not_wait_for_its_timer(rig):
    dev, _ = with_token(rig, expires="1h")
    rig.advance("59m")
    dev.queue.list()
    rig.clock.ms += 60_000
    with refused("token_expired"):
        dev.queue.list()
    with refused("token_expired"):
        dev.queue.create(destination="qa", body="x")


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_an_ended_token_ends_its_waits_and_streams(rig, ending):
    (dev, issued), (qa, _) = with_token(rig, expires="1h"), with_token(rig, "qa@shop")
    with ThreadPoolExecutor() as threads:
        waits = [
            threads.submit(dev.notice.wait, timeout="2m"),
            threads.submit(dev.queue.claim, next=True, wait="2m"),
        ]
        bystander = threads.submit(qa.notice.wait, timeout="2m")
        feed = http(rig, "GET", "/v1/events", issued.secret)
        topics = (*map(notices.topic, ("dev@shop", "qa@shop")), schedule.ready_topic("dev@shop"))
        until(lambda: all(rig.listeners(topic) for topic in (*topics, EVENTS)))
        rig.advance("1h") if ending == "expired" else rig.human.token.revoke(issued.token.id)
        for wait in waits:
            with refused(f"token_{ending}"):
                wait.result(30)
        id = rig.create("qa@shop")
        assert bystander.result(30).items[0].item_id == id
    try:
        received = feed.read()
    except IncompleteRead as cut:
        received = cut.partial
    assert b"data:" not in received and b"HTTP/" not in received
    sound(rig)


def test_a_watcher_is_told_that_its_token_was_revoked(rig):
    _, issued = with_token(rig, scope="read")
    rig.lead.stream.emit(body="First")
    watcher = rig.spawn("stream", "watch", env={"RIG_TOKEN": issued.secret})
    assert "First" in watcher.stdout.readline()
    rig.human.token.revoke(issued.token.id)
    rig.lead.stream.emit(body="Second")
    printed, said = watcher.communicate(timeout=30)
    assert (watcher.returncode, printed) == (5, "") and "token_revoked" in said


def test_a_secret_is_given_once_and_kept_nowhere(rig):
    first = rig.human.token.issue(seat="dev", key="once")
    again = rig.human.token.issue(seat="dev", key="once")
    assert (again.token, again.secret) == (first.token, None)
    rig.cli("--as", "human", "token", "issue", "--seat", "dev", "--key", "once", code=4)
    with refused("not_found") as misplaced:
        bearer(rig, first.secret).queue.show(first.secret)
    rig.human.token.revoke(first.secret)
    stored = [rig.sql(f"SELECT * FROM {table}") for table in ("event", "reply", "token")]
    files = [path.read_bytes() for path in Path(rig.home.path).iterdir() if path.is_file()]
    assert first.secret[13:] not in repr([stored, files, misplaced.value])


def test_a_header_that_cannot_be_parsed_does_not_put_its_token_in_the_log(live):
    secret = live.human.token.issue(seat="dev").secret
    assert http(live, "GET", "/v1/events", f"{secret}\x01").status == 400
    live.stop()
    assert secret[13:] not in Path(live.home.log).read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_line_takes_a_token_from_a_file(rig, tmp_path, encoding):
    secret = rig.cli("--as", "human", "token", "issue", "--seat", "qa").stdout
    (tmp_path / "token").write_text(secret, encoding, newline="\r\n")
    for env in ({"RIG_TOKEN_FILE": str(tmp_path / "token")}, {"RIG_TOKEN": secret}):
        assert "qa@shop" in rig.cli("token", "list", env=env).stdout
        assert '"token"' in rig.cli("--json", "queue", "whoami", env=env).stdout


def test_a_token_that_was_meant_but_is_unusable_is_fatal(rig, tmp_path):
    secret = rig.human.token.issue(seat="dev").secret
    (tmp_path / "empty").write_text("\n")
    for env in (
        {"RIG_TOKEN": ""},
        {"RIG_TOKEN": f"{secret}\nX: y"},
        {"RIG_TOKEN_FILE": ""},
        {"RIG_TOKEN_FILE": str(tmp_path / "empty")},
        {"RIG_TOKEN_FILE": str(tmp_path / "missing")},
        {"RIG_TOKEN_FILE": secret},
        {"RIG_TOKEN_FILE": str(tmp_path / "empty"), "RIG_TOKEN": secret},
    ):
        said = rig.cli("queue", "list", env=env, code=5).stderr
        assert "RIG_TOKEN" in said and secret not in said


def test_token_auth_locks_the_socket_and_the_first_token_comes_from_the_store(rig):
    def first_token():
        child = rig.spawn("admin-token", program="rigd")
        return child.communicate()[0].strip(), child.returncode

    rig.restart('auth = "token"')
    for call in (rig.dev.queue.list, rig.create, rig.human.token.issue):
        with refused("token_required"):
            call()
    assert http(rig, "GET", "/healthz").status == 200
    assert first_token() == ("", 4)  # the daemon holds the lock
    rig.stop()
    secret, _ = first_token()
    rig.start()
    dev = bearer(rig, bearer(rig, secret).token.issue(seat="dev").secret)
    assert dev.queue.whoami().seat == "dev@shop"
