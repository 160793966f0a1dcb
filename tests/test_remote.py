"""Remote seats: always a token, and TLS off loopback."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
import trustme

from rigctl import AsyncClient, Client, streams
from rigctl.address import is_loopback
from rigctl.errors import Unavailable
from rigd.config import Config
from rigd.domain import notices
from rigd.server.app import make_app
from rigd.server.listener import listener_for
from tests.support.docs import run_page
from tests.support.relay import serving
from tests.support.rig import ClockedRig, refused, until
from tests.support.tokens import TLS, bearer, certify, http


@pytest.fixture
def remote(rig, tmp_path):
    """The rig's daemon on TLS: a client's options, and a command's variables, for dev@shop."""
    ca_file = certify(rig.home)
    rig.restart(f'listen = "127.0.0.1:0"\n{TLS}')
    url, issued = rig.human.daemon.status().daemon.url, rig.human.token.issue(seat="dev")
    env = {"RIG_URL": url, "RIG_TOKEN": issued.secret, "RIG_CA_FILE": ca_file}
    return SimpleNamespace(
        options={"url": url, "token": issued.secret, "ca_file": ca_file},
        env=env | {"RIG_HOME": str(tmp_path / "laptop"), "RIG_AUTOSTART": "1"},
        token=issued.token.id,
    )


async def test_every_client_works_over_tls(rig, remote, tmp_path):
    id = rig.create(body="é" * 400_000)
    rig.cli("queue", "claim", id, env=remote.env)
    with Client(**remote.options) as dev:
        assert dev.queue.show(id, full=True).item.body == "é" * 400_000
        assert next(streams.events(dev.transport(), "/v1/events", after=0))[0] == 1
    async with AsyncClient(**remote.options) as dev:
        assert (await dev.queue.complete(id)).item.state == "done"
    assert not (tmp_path / "laptop").exists()


async def test_a_certificate_must_be_trusted_and_have_the_right_name(remote, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    by_name = remote.options["url"].replace("127.0.0.1", "localhost")
    for change in ({"ca_file": None}, {"ca_file": tmp_path / "other.pem"}, {"url": by_name}):
        with Client(**remote.options | change) as client, refused("untrusted_certificate"):
            client.queue.list()
        async with AsyncClient(**remote.options | change) as client:
            with refused("untrusted_certificate"):
                await client.queue.list()
    with Client(**remote.options | {"ca_file": tmp_path / "none"}) as client, refused("invalid"):
        client.queue.list()


def test_nothing_but_healthz_is_served_without_a_token(rig):
    rig.restart('listen = "127.0.0.1:0"')
    routes = make_app(rig.service, tokens_only=True).router.routes()
    asked = {(r.method, re.sub(r"\{.*?\}", "x", r.resource.canonical)) for r in routes}
    asked |= {("GET", "/nowhere"), ("POST", "/v1/queue.nothing"), ("PUT", "/v1/batch")}
    assert {("GET", "/metrics"), ("GET", "/v1/events"), ("GET", "/v1/backup")} < asked
    unknown = {"Authorization": f"Bearer rig_00000000_{'0' * 64}"}
    with closing(HTTPConnection(rig.service.url.removeprefix("http://"))) as connection:
        for method, path in sorted(asked):
            for headers in ({"Rig-Seat": "human@host"}, unknown):
                connection.request(method, path, headers=headers)
                response = connection.getresponse()
                response.read()
                assert response.status == (200 if path == "/healthz" else 401), (method, path)


def test_a_stranger_is_refused_before_its_body_is_read(rig):
    rig.restart('listen = "127.0.0.1:0"')
    with closing(HTTPConnection(rig.service.url.removeprefix("http://"), timeout=30)) as stranger:
        stranger.request("POST", "/v1/queue.create", headers={"Content-Length": "60000000"})
        assert stranger.getresponse().status == 401


def test_a_stranger_is_not_told_where_a_failing_store_is(rig, monkeypatch):
    async def failing(sql, params):
        raise Unavailable("unavailable", "the store at db.internal cannot be used")

    monkeypatch.setattr(rig.service.store.engine, "read", failing)
    for path in ("/healthz", "/metrics"):
        reply = http(rig, "GET", path, f"rig_00000000_{'0' * 64}")
        assert reply.status == 503 and b"db.internal" not in reply.read()


def test_a_client_will_not_send_a_token_in_clear():
    visitors = []
    with serving(visitors.append) as url:
        for kind in (Client, AsyncClient):
            with refused("tls_required"):  # this address would reach the server above
                kind(url=url.replace("127.0.0.1", "0.0.0.0"), token="rig_a").queue.list()
    assert visitors == []
    assert all(map(is_loopback, ("localhost", "127.0.0.1", "127.8.8.8", "::1")))
    assert not any(map(is_loopback, ("localhost.test", "127.0.0.1.test", "::", "")))


@pytest.mark.parametrize(
    "url",
    [
        "localhost:1",
        "ftp://localhost",
        "https://",
        "https://me:hunter2@localhost",
        "https://localhost:x",
        "https://localhost/rig",
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(url):
    with refused("invalid") as refusal:
        Client(url=url)
    assert "hunter2" not in str(refusal.value)


def test_a_daemon_will_not_listen_in_clear_or_with_a_bad_certificate(fresh):
    certify(fresh.home)
    for settings, code in (
        ({"listen": "0.0.0.0:0"}, "tls_required"),
        ({"listen": "[::]:0"}, "tls_required"),
        ({"listen": "7420"}, "bad_config"),
        ({"listen": ":7420"}, "bad_config"),
        ({"listen": "localhost:70000"}, "bad_config"),
        ({"listen": "localhost:0", "tls_key": "key.pem"}, "bad_config"),
        ({"listen": "localhost:0", "tls_cert": "gone.pem"}, "bad_config"),
        ({"listen": "localhost:0", "tls_cert": "ca.pem", "tls_key": "key.pem"}, "bad_config"),
    ):
        with refused(code):
            listener_for(fresh.home, Config(**settings))
    served = listener_for(
        fresh.home, Config(listen="[::]:1", tls_cert="cert.pem", tls_key="key.pem")
    )
    assert served.url(1) == "https://[::]:1"


def test_listen_is_also_an_option_and_a_taken_port_is_reported(fresh):
    with serving(print) as taken:
        daemon = fresh.spawn("run", "--listen", taken.removeprefix("http://"), program="rigd")
        assert "in use" in daemon.communicate()[1] and daemon.returncode == 6
    daemon = fresh.spawn("run", "--listen", "127.0.0.1:0", program="rigd")
    [url] = re.findall(r"http://[\d.:]+", daemon.stderr.readline())
    assert "token_required" in fresh.cli("queue", "list", env={"RIG_URL": url}, code=5).stderr
    fresh.cli("daemon", "stop", env={"RIG_URL": url}, code=1)
    assert daemon.poll() is None
    daemon.terminate()
    daemon.communicate()


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_a_revocation_ends_a_wait_on_another_daemon(rig, engine, tmp_path):
    issued = rig.human.token.issue(seat="dev")
    with closing(ClockedRig(tmp_path / "second", engine)) as other, ThreadPoolExecutor() as threads:
        other.start()
        dev = bearer(other, issued.secret)
        dev.queue.create(destination="qa", body="Now the other writer knows this token")
        wait = threads.submit(dev.notice.wait, timeout="2m")
        until(lambda: other.listeners(notices.topic("dev@shop")))
        rig.human.token.revoke(issued.token.id)
        with refused("token_revoked"):
            wait.result(30)
        with refused("token_revoked"):
            dev.queue.create(destination="qa", body="x")


def test_the_guide_works(fresh, tmp_path):
    with serving(print) as url:
        port = url.rpartition(":")[2]
    fresh.configure("[runtimes.already-here]")
    env = {"HOST": "localhost", "ADDRESS": "127.0.0.1", "PORT": port}
    assert "token_revoked" in run_page(fresh, "docs/remote.md", tmp_path, env)
