"""Clients that bear tokens, and plain HTTP to a test's daemon."""

from http.client import HTTPConnection
from socket import AF_UNIX, socket

from rigctl import Client


def bearer(rig, secret, seat=None, **options):
    """A client with this token. The rig closes it."""
    client = Client(seat, token=secret, home=rig.home.path, autostart=rig.autostart, **options)
    rig._clients[object()] = client
    return client


def with_token(rig, seat="dev@shop", scope="work", **fields):
    """A client with a new token, and what was issued."""
    issued = rig.human.token.issue(seat=seat, scope=scope, **fields)
    return bearer(rig, issued.secret), issued


def http(rig, method, path, secret=None, body=None, headers=None):
    """The response to one request on the local socket."""
    connection = HTTPConnection("rigd")
    connection.sock = socket(AF_UNIX)
    connection.sock.settimeout(30)
    connection.sock.connect(rig.home.socket())
    sent = {"Connection": "close"} | ({"Authorization": f"Bearer {secret}"} if secret else {})
    connection.request(method, path, body, sent | (headers or {}))
    return connection.getresponse()
