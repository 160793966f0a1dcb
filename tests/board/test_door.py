"""Who gets into the board, and what they can do there."""

import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import trustme

from tests.support.board import Visitor, ask, visitor
from tests.support.rig import refused, until
from tests.support.tokens import with_token

pytestmark = pytest.mark.parametrize("engine", [""], ids=["sqlite"])  # the engine is not at stake

BEFORE_AND_AFTER = """
import asyncio, sys
from rigctl import AsyncClient
from rigctl.home import Home
from rigd.config import Config
from rigd.server.daemon import running

async def main():
    async with running(Home(), Config()), AsyncClient("human") as client:
        for _ in range(2):
            print(*(name in sys.modules for name in ("jinja2", "markdown_it")))
            await client.board.open()

asyncio.run(main())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_board_is_off_until_asked_for_and_can_be_turned_off(rig):
    port = free_port()
    rig.restart(f'[board]\nlisten = "127.0.0.1:{port}"')
    assert not listens(port)
    earlier = visitor(rig.human)
    assert earlier.port == port and earlier.page().title == "Needs you · rigd"
    with refused("human_required"):
        rig.dev.board.close()
    assert rig.cli("board", "--stop", "--as", "human").stdout == "The board is off.\n"
    assert not listens(port)
    assert visitor(rig.human).get().status == 200
    assert earlier.get().status == 401
    rig.stop()
    assert not listens(port)


def test_its_libraries_are_imported_only_once_it_is_asked_for(engine):
    printed = subprocess.check_output([sys.executable, "-c", BEFORE_AND_AFTER], text=True)
    assert printed == "False False\nTrue True\n"


def test_by_default_it_has_one_listener_on_loopback(rig):
    with ThreadPoolExecutor(4) as threads:
        links = list(threads.map(lambda _: rig.human.board.open().board, range(4)))
    [address] = {urlsplit(link.url).netloc for link in links}
    assert address.startswith("127.0.0.1:") and links[0].loopback


def test_only_a_person_may_ask_for_a_link(rig):
    admin, _ = with_token(rig, "lead@shop", "admin")
    reader, _ = with_token(rig, "human@host", "read")
    for caller in (rig.dev, rig.client(), admin, reader):
        with refused("human_required"):
            caller.board.open()
    assert "token=" not in rig.cli("board", env={"RIG_SEAT": "dev@shop"}, code=5).stdout


def test_a_link_works_once_and_becomes_a_guarded_cookie(rig):
    link = rig.human.board.open().board.url
    first = Visitor(link)
    cookie = first.entry.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
    assert len(first.base) > 16 and link.partition("=")[2] not in cookie
    second = Visitor(link).entry
    assert second.status == 401 and "Set-Cookie" not in second.headers
    assert "rigctl board" in second.words


def test_links_and_idle_sessions_expire(rig, person):
    link = rig.human.board.open().board.url
    rig.jump("11m")
    assert Visitor(link).entry.status == 401
    for _ in range(2):
        rig.jump("6d")
        assert person.get().status == 200
    rig.jump("8d")
    assert person.get().status == 401


def test_a_request_without_the_cookie_is_refused(rig, person):
    id, other = ask(rig, "A secret question"), visitor(rig.human)
    for cookie in (None, "rigd_board=guess", "rigd_board=é", other.cookie):
        for path in ("", "work", f"rows/{id}", "views/escalations", "live", "nowhere"):
            reply = person.get(path, Cookie=cookie)
            assert reply.status == 401 and "secret" not in reply.html
        answer = person.post("do/queue.resolve", {"id": id, "decision": "Yes"}, Cookie=cookie)
        assert answer.code == "signed_out"
    assert rig.item(id).state == "blocked"


def test_a_foreign_host_or_origin_is_refused(rig, person):
    id = ask(rig)
    answer = {"id": id, "decision": "Yes"}
    for host in ("evil.example", f"evil.example:{person.port}", "127.0.0.1", ""):
        assert person.get(Host=host).status == 403
        assert person.post("do/queue.resolve", answer, Host=host).code == "foreign_host"
    for origin in ("https://evil.example", "http://127.0.0.1:3000", "null"):
        assert person.get(Origin=origin).status == 403
        assert person.post("do/queue.resolve", answer, Origin=origin).code == "foreign_origin"
    assert person.post("do/queue.resolve", answer, Origin=None).code == "foreign_origin"
    assert person.get(f"do/queue.resolve?id={id}&decision=Yes").status == 404
    assert rig.item(id).state == "blocked"


def test_every_reply_has_a_strict_content_security_policy(person):
    static = person.request("GET", "/static/board.js")
    for reply in (person.entry, person.get(), person.get("nowhere"), person.post("do/x"), static):
        policy = reply.headers["Content-Security-Policy"]
        sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
        assert sources == {"'none'", "'self'"}
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert static.status == 200 and person.get().headers["Cache-Control"] == "no-store"


def test_a_session_has_neither_the_api_nor_operations_that_no_page_offers(person):
    assert person.post("do/token.issue", {"seat": "dev", "scope": "admin"}).status == 404
    assert person.post("do/board.open").status == 404
    assert person.request("POST", "/v1/queue.list", Origin=person.origin).status == 401


def test_an_evidence_reference_never_serves_a_file(rig, person, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("the contents")
    for reference in (str(secret), secret.as_uri()):
        id = ask(rig, evidence_ref=reference)
        for page in (person.page(), person.page(f"rows/{id}")):
            assert f"<code>{reference}</code>" in page.html
            assert f'href="{reference}' not in page.html and "the contents" not in page.html
    up = "../" * 12
    for path in (f"/static/{up}{secret}", f"/static/{secret}", f"{person.base}rows/{up}{secret}"):
        for spelling in (path, path.replace("..", "%2e%2e")):
            reply = person.request("GET", spelling)
            assert reply.status in (401, 404) and "the contents" not in reply.html
    assert person.request("GET", "/static/../templates/page.html").status == 404


def test_it_acts_as_the_person_who_asked(rig):
    rig.human.seat.add(["ana@shop"], human=True)
    id = ask(rig)
    visitor(rig.client("ana@shop")).do("queue.resolve", id=id, decision="Yes")
    assert rig.human.queue.transitions(id).items[-1].actor == "ana@shop"


def test_a_session_lasts_only_as_long_as_the_token_that_opened_it(rig):
    admin, _ = with_token(rig, "human@host", "admin")
    client, issued = with_token(rig, "human@host", "work")
    first, second = ask(rig), ask(rig)
    rig.restart('auth = "token"')
    with refused("token_required"):
        rig.human.board.open()
    person = visitor(client)
    person.do("queue.resolve", id=first, decision="Yes")
    assert admin.queue.transitions(first).items[-1].auth == "token"
    stream = person.open("GET", f"{person.base}live")
    admin.token.revoke(issued.token.id)
    assert stream.read().startswith(b"retry")  # and it ends
    assert person.get().status == 401
    assert person.post("do/queue.resolve", {"id": second, "decision": "No"}).code == "token_revoked"


def test_signing_out_ends_the_session(person):
    assert person.post("leave").status == 200
    assert person.get().status == 401


def test_behind_a_proxy_it_answers_to_its_public_address(rig):
    port = free_port()
    rig.restart(f'[board]\nlisten = "127.0.0.1:{port}"\nurl = "https://Rig.example:443/"')
    link = rig.human.board.open().board
    assert link.url.startswith("https://rig.example/enter?") and not link.loopback
    person = Visitor(link.url, port=port)
    assert "Secure" in person.entry.headers["Set-Cookie"]
    assert person.get(Host=f"127.0.0.1:{port}").status == 200
    person.do("queue.resolve", id=ask(rig), decision="Yes")


def test_off_loopback_it_needs_tls(rig):
    port = free_port()
    settings = f'[board]\nlisten = "0.0.0.0:{port}"\nurl = "https://127.0.0.1:{port}"'
    rig.restart(settings)
    with refused("tls_required"):
        rig.human.board.open()
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    pem.write_to_path(rig.home.file("board.pem"))
    rig.restart(f'tls_cert = "board.pem"\n{settings}')
    assert Visitor(rig.human.board.open().board.url, tls=trust).get().status == 200


@pytest.mark.parametrize(
    "setting", ['listen = "7000"', 'listen = "0.0.0.0:7000"', 'url = "http://rig.example"']
)
def test_a_bad_setting_is_named(rig, setting):
    with refused("bad_config") as caught:
        rig.restart(f"[board]\n{setting}")
    assert f"board.{setting.split()[0]}" in caught.value.message


def test_a_port_that_is_taken_is_reported(rig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        rig.restart(f'[board]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"')
        with refused("board_failed"):
            rig.human.board.open()
    assert visitor(rig.human).get().status == 200


def test_the_command_opens_a_browser_unless_told_not_to(rig, tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    browser.chmod(0o755)
    env = {"BROWSER": str(browser), "RIG_SEAT": "human"}
    printed = rig.cli("board", "--no-open", env=env)
    assert "acts as human@host" in printed.stderr
    assert Visitor(printed.stdout.strip()).get().status == 200
    assert rig.cli_json("board", env=env)["board"]["seat"] == "human@host"
    link = rig.cli("board", env=env).stdout
    assert until(lambda: opened.exists() and opened.read_text()) == link


def test_with_a_remote_daemon_the_command_says_how_to_reach_its_board(rig):
    port = free_port()
    _, issued = with_token(rig, "human@host", "work")
    rig.restart(f'listen = "127.0.0.1:{port}"')
    env = {"RIG_URL": f"http://127.0.0.1:{port}", "RIG_TOKEN": issued.secret, "BROWSER": "false"}
    printed = rig.cli("board", env=env)
    board = urlsplit(printed.stdout).port
    assert f"ssh -L {board}:127.0.0.1:{board}" in printed.stderr
