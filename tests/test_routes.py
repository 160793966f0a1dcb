"""Desktop notifications, notify commands and webhooks, against stand-ins and a local server."""

import json
import os
import queue
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rigd import config
from rigd.wakes import senders
from tests.support.postgres import settings_for
from tests.support.rig import SEATS, ClockedRig, refused, until

SECRET = "s3cret-s3cret"
AT_ONCE = "[notify]\ngather = 0\n"


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}/hook/{SECRET}"
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.received = queue.Queue()

    def route(self, extra=""):
        return f'[notify.routes.phone]\nurl = "{self.url}"\n{extra}'

    def next(self):
        """The headers and body of the next request."""
        return self.received.get(timeout=30)

    def next_json(self):
        return json.loads(self.next()[1])

    def handle_error(self, request, client_address):
        """The daemon hangs up on a reply that comes too late."""


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        status = self.server.status
        self.server.received.put(
            (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.server.answering.wait()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def stand_in(tmp_path):
    """A program named notify-send that records how it was run, and the list of those runs."""
    program, log = tmp_path / "bin" / "notify-send", tmp_path / "runs"
    program.parent.mkdir()
    log.touch()
    program.write_text(
        f"#!{sys.executable}\nimport json, os, sys\n"
        "run = [sys.argv[1:], sys.stdin.read(), os.environ.get('RIG_NOTIFY_TEXT')]\n"
        f"with open({str(log)!r}, 'a') as log: log.write(json.dumps(run) + '\\n')\n"
    )
    program.chmod(0o755)
    return program, lambda: [json.loads(line) for line in log.read_text().splitlines()]


def ask(rig, question="Ship it?", **fields):
    id = rig.claimed(**fields)
    rig.dev.queue.block(id, on="human", summary=question, evidence_ref="PR 7")
    return id


def route(rig, name="phone"):
    return next(each for each in rig.human.route.list().items if each.name == name)


def settled(rig, name="phone"):
    return until(lambda: (now := route(rig, name)).sent_at and not now.unsent and now)


def is_gathering(rig):
    return rig.sql("SELECT 1 FROM delivery WHERE due_at IS NOT NULL")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has osascript in its place")
def test_a_person_gets_a_desktop_notification_by_default(rig, stand_in, monkeypatch):
    program, runs = stand_in
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("RIG_DESKTOP")
    assert route(rig, "desktop").error == "the daemon was not started from a desktop"
    monkeypatch.setenv("DISPLAY", ":none")
    ask(rig, r"Use <b>C:\new</b> & go?", priority="critical")
    until(lambda: is_gathering(rig))
    rig.advance("1s")
    settled(rig, "desktop")
    [([*options, title, body], _, _)] = runs()
    assert options == ["--app-name=rigd", "--urgency=critical", "--"]
    assert title == "rigd: question for human@host"
    assert r"Use &lt;b&gt;C:\\new&lt;/b&gt; &amp; go?" in body
    rig.restart("[notify]\ndesktop = false")
    assert rig.human.route.list().items == []


def test_on_macos_the_text_is_an_argument_and_never_part_of_the_script():
    message = senders.Message("human@host", "rigd: x", '" & (beep) & "', "routine", 1, [])
    *script, title, text = senders.desktop_command(message, "darwin")
    assert (title, text) == (message.title, message.text)
    assert "beep" not in " ".join(script)


def test_a_notifier_that_exits_0_and_does_nothing_leaves_the_notice_outstanding(rig):
    rig.restart(AT_ONCE + '[notify.routes.phone]\ncommand = ["true"]\nseats = ["dev@shop"]')
    id = rig.create()
    settled(rig)
    assert [notice.item_id for notice in rig.dev.notice.wait(timeout=0).items] == [id]
    assert [row.id for row in rig.human.queue.undelivered().items] == [id]


def test_a_command_gets_the_text_as_data(rig, stand_in, tmp_path):
    program, runs = stand_in
    rig.restart(AT_ONCE + f'[notify.routes.phone]\ncommand = ["{program}", "$HOME"]')
    id = ask(rig, f"$(touch {tmp_path}/ran) \x1b[2J?")
    settled(rig)
    [(arguments, stdin, text)] = runs()
    assert (arguments, json.loads(stdin)["notices"][0]["item_id"]) == (["$HOME"], id)
    assert f"$(touch {tmp_path}/ran) \\x1b[2J?" in text
    assert not (tmp_path / "ran").exists()


def test_twenty_events_in_a_second_are_one_message(rig, webhook):
    rig.restart(webhook.route())
    for n in range(20):
        rig.create("human", body=f"Approve {n}: {'見' * 100}")
    until(lambda: is_gathering(rig))
    rig.advance("1s")
    message = webhook.next_json()
    assert (message["count"], message["title"]) == (20, "rigd: 20 notices for human@host")
    assert message["text"].endswith("more: rigctl notice list")
    assert len(message["text"].encode()) < 4096
    settled(rig)
    assert webhook.received.empty()


def test_what_is_answered_before_it_is_sent_is_not_sent(rig, webhook):
    rig.restart(webhook.route())
    id = ask(rig)
    until(lambda: is_gathering(rig))
    rig.human.queue.resolve(id, decision="Yes")
    rig.advance("1s")
    until(lambda: rig.sql("SELECT 1 FROM delivery WHERE gathered = 0"))
    assert webhook.received.empty()


def test_a_route_serves_every_person_or_the_seats_that_it_names(rig, webhook):
    for_qa = f'[notify.routes.qa]\nurl = "{webhook.url}"\nseats = ["QA@shop", "qq@shop"]'
    rig.restart(AT_ONCE + webhook.route(f"action_only = true\n{for_qa}"))
    rig.human.seat.add(["owner@shop"], human=True)
    mine = rig.human.queue.create(destination="dev", body="Only informs, when done").item.id
    rig.dev.queue.complete(mine)
    for seat in ("owner@shop", "qa@shop"):
        rig.create(seat)
        assert webhook.next_json()["seat"] == seat
    assert webhook.received.empty()
    assert "there is no such seat" in rig.cli("route", "list").stdout


def test_ntfy_and_slack_get_their_own_formats(rig, webhook):
    rig.restart(AT_ONCE + webhook.route('format = "ntfy"\nheaders.authorization = "Bearer tk"'))
    ask(rig, "Préférer ça?", priority="urgent")
    headers, body = webhook.next()
    assert (headers["Title"], headers["Priority"]) == ("rigd: question for human@host", "4")
    assert headers["Authorization"] == "Bearer tk" and "Préférer ça?" in body.decode()
    settled(rig)
    rig.restart(AT_ONCE + webhook.route('format = "slack"'))
    ask(rig, "<!channel> R&D?")
    message = webhook.next_json()
    assert "&lt;!channel&gt; R&amp;D?" in message["text"] and message["mrkdwn"] is False
    assert "Préférer" not in message["text"], "a restart must not send it again"


def test_a_failing_webhook_is_retried_and_shown_without_its_secrets(rig, webhook, caplog):
    rig.restart(AT_ONCE + webhook.route(f'headers.X-Key = "{SECRET}"'))
    webhook.status = 500
    id = ask(rig)
    for failures, backoff in enumerate(("5s", "10s", "20s"), 1):
        until(lambda failures=failures: route(rig).failures == failures)
        assert route(rig).retry_at == rig.clock.at(backoff)
        assert webhook.next_json()["count"] == 1
        if failures < 3:
            rig.advance(backoff)
    shown = rig.cli("route", "list").stdout + rig.cli("notice", "list").stdout
    assert "failing" in shown and "phone cannot reach human@host: it answered HTTP 500" in shown
    assert "HTTP 500" in caplog.text
    assert SECRET not in shown + caplog.text + repr(rig.service.config)

    webhook.status = 200
    rig.restart()
    rig.advance("20s")
    assert [notice["item_id"] for notice in webhook.next_json()["notices"]] == [id]
    assert settled(rig).state == "ok"
    assert [notice.kind for notice in rig.human.notice.list().items] == ["question"]


def test_a_webhook_that_hangs_holds_up_no_write_and_no_other_route(rig, webhook):
    other = '[notify.routes.other]\ncommand = ["true"]'
    rig.restart(AT_ONCE + "timeout = '1h'\n" + webhook.route(other))
    webhook.answering.clear()
    ask(rig)
    webhook.next()
    rig.create("human")
    assert (settled(rig, "other").state, route(rig).unsent) == ("ok", 2)
    webhook.answering.set()
    assert webhook.next_json()["count"] == 1


def test_a_message_that_a_stopped_daemon_was_sending_is_sent_again(rig, webhook):
    rig.restart(AT_ONCE + webhook.route())
    webhook.answering.clear()
    ask(rig)
    first = webhook.next_json()
    rig.restart()
    webhook.answering.set()
    rig.advance("40s")
    assert webhook.next_json() == first


def test_route_test_names_the_cause_of_a_failure(rig, webhook, tmp_path):
    routes = {
        "phone": ("it answered HTTP 307", f'url = "{webhook.url}"'),
        "tls": ("TLS", f'url = "{webhook.url.replace("http", "https")}"'),
        "missing": ("cannot run absent", f'command = ["{tmp_path}/absent", "{SECRET}"]'),
        "status": ("sh exited with status 3", f'command = ["sh", "-c", "echo {SECRET}; exit 3"]'),
    }
    rig.restart("".join(f"[notify.routes.{name}]\n{how}\n" for name, (_, how) in routes.items()))
    webhook.status = 307
    for name, (cause, _) in routes.items():
        with refused("route_failed") as caught:
            rig.human.route.test(name)
        assert cause in caught.value.message and SECRET not in caught.value.message
    assert webhook.received.qsize() == 1, "a redirect is not followed"
    webhook.status = 202
    assert rig.cli("route", "test", "phone").stdout == "phone took a test message\n"
    with refused("not_found"):
        rig.human.route.test("phon")
    with refused("human_required"):
        rig.dev.route.test("phone")


def test_a_command_that_hangs_is_ended(rig):
    rig.restart('[notify]\ntimeout = "50ms"\n[notify.routes.slow]\ncommand = ["sleep", "600"]')
    with refused("route_failed") as caught:
        rig.human.route.test("slow")
    assert "did not finish in time" in caught.value.message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (f'url = "ntfy.example/{SECRET}"', "whole http"),
        (f'url = "https://example.org:{SECRET}/"', "whole http"),
        (f'url = "https://example.org"\nheaders.A = "{SECRET}\\nB: 1"', "one line"),
        (f'url = "https://example.org/{SECRET}"\ncommand = ["true"]', "not both"),
        (f'command = "curl {SECRET}"', "Expected `array"),
        ("command = []", "must name a program"),
        ('command = ["true"]\nseats = ["dev"]', "name@rig"),
    ],
    ids=range(7),
)
def test_a_bad_route_is_refused_by_name_and_not_by_value(fresh, settings, cause):
    fresh.configure(f"[notify.routes.phone]\n{settings}")
    with refused("bad_config") as caught:
        config.load(fresh.home)
    assert cause in caught.value.message and SECRET not in caught.value.message


def test_daemons_that_share_a_store_send_each_notice_once(tmp_path, database_url, webhook):
    with (
        closing(ClockedRig(tmp_path / "one", settings_for(database_url))) as one,
        closing(ClockedRig(tmp_path / "two", settings_for(database_url))) as two,
    ):
        two.clock = one.clock
        for rig in (one, two):
            rig.restart(AT_ONCE + webhook.route())
        one.human.seat.add(list(SEATS))
        made, sent = [], []
        for rig in (one, two) * 4:
            made.append(rig.create("human"))
            sent += [notice["item_id"] for notice in webhook.next_json()["notices"]]
        settled(one)
    assert sent == made and webhook.received.empty()
