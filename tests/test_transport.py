"""What both clients do when the way to the daemon is bad."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from types import SimpleNamespace

import pytest

from rigctl import AsyncClient, Client, streams
from rigctl.home import Home
from tests.support.relay import Relay, answering, serving
from tests.support.rig import refused

SANDBOXED = """
import errno, sys
from rigctl.cli.main import main

def sandbox(event, arguments):
    if event == "socket.connect":
        raise PermissionError(errno.EPERM, "Operation not permitted")

sys.addaudithook(sandbox)
main()
"""


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    """Opens a client of either kind, whose `queue` methods block."""

    @contextmanager
    def asynchronous(*arguments, **options):
        with asyncio.Runner() as runner:
            client = AsyncClient(*arguments, **options)

            class Queue:
                def __getattr__(self, verb):
                    return lambda *a, **k: runner.run(getattr(client.queue, verb)(*a, **k))

            try:
                yield SimpleNamespace(queue=Queue(), endpoint=client.endpoint)
            finally:
                runner.run(client.close())

    return Client if request.param == "blocking" else asynchronous


@pytest.fixture(params=["socket", "url"])
def through(request, tmp_path):
    """Puts a handler where a client looks for its daemon, and gives that client's options."""

    @contextmanager
    def place(handle):
        home = Home(tmp_path / "r")
        home.create()
        local = request.param == "socket"
        with serving(handle, home.socket() if local else None) as url:
            yield {"home": home.path, "autostart": False} if local else {"url": url}

    return place


@pytest.mark.parametrize("received", [0, 200])
def test_a_reply_lost_after_its_commit_is_given_again(rig, connect, through, received):
    relay = Relay(rig)
    with through(relay) as options, connect("dev@shop", **options) as dev:
        relay.cut_next_reply(received)
        id = dev.queue.create(destination="dev", body="Once").item.id
        spare = rig.create()
        relay.cut_next_reply(received)
        claimed = dev.queue.claim(next=True).item
        relay.cut_next_reply(received)
        handed = dev.queue.handoff(id, to="qa")
    assert (relay.cuts, claimed.id, claimed.attempt) == (3, id, 1)
    rows = {row.id: row.state for row in rig.human.queue.list(all=True).items}
    assert rows == {id: "handed-off", spare: "pending", handed.created.id: "pending"}


def test_a_daemon_that_never_answers_leaves_the_outcome_in_doubt(connect, through):
    with through(answering(b"")) as options, connect(**options) as client:
        client.endpoint.retry_for = 0.5
        with refused("reply_lost"):
            client.queue.create(destination="dev", body="x")


def test_silence_is_not_responding(connect, through):
    def listen_only(connection):
        while connection.recv(1 << 16):
            pass

    with through(listen_only) as options, connect(timeout=0.05, **options) as client:  # noqa: SIM117
        with refused("not_responding"):
            client.queue.list()


@pytest.mark.parametrize("first_wait", [0, "1h"])
def test_silence_is_noticed_on_a_connection_that_has_served(connect, fresh, first_wait):
    fresh.human.seat.add(["dev@shop"])
    fresh.human.queue.create(destination="dev", body="x")
    with connect("dev@shop", home=fresh.home.path, timeout=1) as dev:
        id = dev.queue.claim(next=True, wait=first_wait).item.id
        dev.queue.heartbeat(id)
        os.kill(fresh.pid, signal.SIGSTOP)
        try:
            for call in (dev.queue.show, dev.queue.heartbeat):
                with refused("not_responding"):
                    call(id)
        finally:
            os.kill(fresh.pid, signal.SIGCONT)
        assert dev.queue.complete(id).item.state == "done"


@pytest.mark.parametrize(
    "reply", [b"SSH-2.0-Other\r\n\r\n", b"HTTP/1.1 404 No\r\nContent-Length: 4\r\n\r\nnope"]
)
def test_another_program_in_the_daemons_place_is_named(connect, through, reply):
    with through(answering(reply)) as options, connect(**options) as client:
        for call in (client.queue.list, lambda: client.queue.create(destination="dev", body="x")):
            with refused("bad_reply"):
                call()


def test_a_redirect_is_not_followed(connect):
    visitors = []
    with serving(visitors.append) as elsewhere:
        reply = f"HTTP/1.1 307 Go\r\nLocation: {elsewhere}/\r\nContent-Length: 0\r\n\r\n".encode()
        with serving(answering(reply)) as url, connect(url=url, token="rig_a") as client:  # noqa: SIM117
            with refused("bad_reply"):
                client.queue.list()
    assert visitors == []


def test_an_absent_daemon_is_not_running(connect, fresh):
    with serving(print) as closed:
        pass
    for options in ({"autostart": False}, {"url": closed}):
        with connect(**options) as client, refused("not_running"):
            client.queue.list()
    assert fresh.pid is None


def test_a_kept_connection_outlives_a_restart(rig, connect):
    with connect("dev@shop", autostart=False) as dev:
        id = dev.queue.create(destination="dev", body="x").item.id
        rig.restart()
        assert dev.queue.claim(next=True).item.id == id


def test_a_sandbox_is_named_and_starts_no_second_daemon(fresh):
    def sandboxed():
        command = [sys.executable, "-c", SANDBOXED, "--json", "queue", "list"]
        done = subprocess.run(command, env=fresh.environment(), capture_output=True)
        error = json.loads(done.stdout)["error"]
        assert "blocked by a sandbox" in error["message"] and "rigctl mcp" in error["hint"]
        return done.returncode, error["code"], fresh.pid

    assert sandboxed() == (6, "sandboxed", None)
    pid = fresh.human.daemon.status().daemon.pid
    assert sandboxed() == (6, "sandboxed", pid)


def test_a_new_clients_option_is_refused_by_an_old_daemon(rig, monkeypatch):
    daemon = rig.human.daemon.status().daemon.version
    monkeypatch.setattr("rigctl.wire.__version__", "99.0.0")
    transport = Client("lead@shop").transport()
    for name in ("queue.create", "queue.teleport"):
        _, reply = transport.post(name, b'{"destination": "dev", "body": "x", "novelty": 1}')
        error = json.loads(reply)["error"]
        assert error["code"] == "version_mismatch"
        assert "99.0.0" in error["message"] and daemon in error["message"]
    transport.close()
    assert rig.human.queue.list().items == []


def test_the_command_line_tells_of_a_daemon_of_another_version(rig, monkeypatch):
    from rigd.server import web

    monkeypatch.setitem(web.HEADERS, "Rig-Version", "0.0.1")
    assert "the daemon is 0.0.1" in rig.cli("queue", "list").stderr


def test_an_event_stream_resumes_from_a_cut_in_mid_event(rig, through):
    relay = Relay(rig)
    for _ in range(20):
        rig.create()
    [(last,)] = rig.sql("SELECT seq FROM head")
    relay.cut_next_reply(900)
    with through(relay) as options:
        feed = streams.events(Client(**options).transport(), "/v1/events", after=0)
        seen = [(id, json.loads(data)["seq"]) for id, data in islice(feed, last)]
        feed.close()
    assert (relay.cuts, seen) == (1, [(seq, seq) for seq in range(1, last + 1)])


def test_an_upload_is_sent_again_only_with_a_key(rig, through):
    relay, body = Relay(rig), b'{"destination": "dev@shop", "body": "x"}'
    with through(relay) as options:
        transport = Client(**options).transport()
        relay.cut_next_reply()
        streams.upload(transport, "/v1/queue.create", BytesIO(body), {"Idempotency-Key": "k"})
        assert len(rig.human.queue.list().items) == 1
        relay.cut_next_reply()
        with refused("reply_lost"):
            streams.upload(transport, "/v1/queue.create", BytesIO(body))
        with refused("invalid"):
            streams.upload(transport, "/v1/queue.create", iter([b"{", b"]"]))
    assert len(rig.human.queue.list().items) == 2


@pytest.mark.parametrize(
    "framing", [b"Content-Length: 900000\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\nfffff\r\n"]
)
def test_a_download_that_is_cut_short_never_passes_for_whole(through, framing):
    reply = b"HTTP/1.1 200 OK\r\n" + framing + b"x" * 200_000
    with through(answering(reply)) as options, refused("interrupted"):
        list(streams.download(Client(**options).transport(), "/v1/backup"))
