"""Clients that bear tokens, certificates, and plain HTTP to a test's daemon."""

from http.client import HTTPConnection
from socket import AF_UNIX, socket

import trustme

from rigctl import Client

TLS = 'tls_cert = "cert.pem"\ntls_key = "key.pem"'


def certify(home):
    """Put a certificate for 127.0.0.1 in a home. Returns the file of its authority."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(home.file("cert.pem"))
    certificate.private_key_pem.write_to_path(home.file("key.pem"))
    authority.cert_pem.write_to_path(home.file("ca.pem"))
    return home.file("ca.pem")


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
