"""Using the board over plain HTTP, as a signed-in person."""

import json
import re
from html import unescape
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlencode, urlsplit


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()
        self.html = self.body.decode(errors="replace")

    @property
    def words(self):
        """What a reader sees: the page without its tags."""
        main = self.html.partition("<main")[2].partition(">")[2].partition("</main>")[0]
        return " ".join(unescape(re.sub("<[^>]*>", "", main or self.html)).split())

    @property
    def title(self):
        return unescape(re.search("<title>(.*?)</title>", self.html)[1])

    @property
    def code(self):
        return json.loads(self.body)["error"]["code"]


class Visitor:
    """Follows a link. `port` is the listener's own, where the link names a proxy."""

    def __init__(self, link, *, port=None, tls=None):
        parts = urlsplit(link)
        self.host, self.origin = parts.netloc, f"{parts.scheme}://{parts.netloc}"
        self.port, self.tls, self.cookie = port or parts.port, tls, None
        self.entry = self.request("GET", f"{parts.path}?{parts.query}")
        if self.entry.status == 200:
            cookie = self.entry.headers["Set-Cookie"]
            self.cookie, self.base = cookie.partition(";")[0], re.search("Path=([^;]+)", cookie)[1]

    def open(self, method, path, body=None, **headers):
        """A header given as None is left out."""
        if self.tls:
            connection = HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)
        else:
            connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        usual = {"Host": self.host, "Cookie": self.cookie, "Connection": "close"}
        sent = {name: value for name, value in (usual | headers).items() if value is not None}
        connection.request(method, path, body, sent)
        return connection.getresponse()

    def request(self, method, path, body=None, **headers):
        return Reply(self.open(method, path, body, **headers))

    def get(self, path="", **headers):
        return self.request("GET", self.base + path, **headers)

    def page(self, path=""):
        reply = self.get(path)
        assert reply.status == 200, reply.words
        return reply

    def post(self, path, form=None, **headers):
        body = urlencode(form or {})
        return self.request("POST", self.base + path, body, **{"Origin": self.origin} | headers)

    def do(self, operation, **form):
        reply = self.post(f"do/{operation}", form)
        assert reply.status == 200, reply.html
        return json.loads(reply.body)


def visitor(client):
    return Visitor(client.board.open().board.url)


def ask(rig, summary="Ship it?", id=None, **fields):
    """A row on which dev@shop waits for a person. Returns its id."""
    usual = {"on": "human", "evidence_ref": "notes.md", "option": ["Yes", "No"]}
    return rig.dev.queue.block(id or rig.claimed(), summary=summary, **usual | fields).item.id
