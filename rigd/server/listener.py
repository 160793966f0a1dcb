"""Where the daemon serves remote seats, and with what certificate."""

import os
import ssl

from msgspec import Struct

from rigctl.address import host_and_port, is_loopback
from rigctl.errors import Invalid
from rigctl.home import Home
from rigd.config import Config

CERTIFICATE_HINT = "tls_cert and tls_key name PEM files that match; the key has no passphrase"


class Listener(Struct):
    host: str
    port: int
    tls: ssl.SSLContext | None

    def url(self, port: int) -> str:
        """`port` is the one that was bound, as 0 asks for any."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{port}"


def listener_for(home: Home, config: Config) -> Listener | None:
    if config.listen is None:
        return None
    try:
        host, port = host_and_port(config.listen)
    except ValueError:
        port = None
    if port is None:
        raise Invalid(
            "bad_config",
            f"listen: {config.listen!r} is not HOST:PORT",
            "such as 127.0.0.1:7420, 0.0.0.0:7420 or [::]:7420",
        )
    tls = _tls(home, config)
    if tls is None and not is_loopback(host):
        raise Invalid(
            "tls_required",
            f"{host} is not loopback, so tokens would cross the network in clear",
            "set tls_cert and tls_key, or listen on 127.0.0.1",
        )
    return Listener(host, port, tls)


def _tls(home: Home, config: Config) -> ssl.SSLContext | None:
    if config.tls_cert is None:
        if config.tls_key is not None:
            raise Invalid("bad_config", "tls_key is set, but tls_cert is not", CERTIFICATE_HINT)
        return None
    # A relative path is relative to the config, as the working directory never matters.
    cert, key = (
        home.file(os.path.expanduser(path))
        for path in (config.tls_cert, config.tls_key or config.tls_cert)
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, password="")  # or OpenSSL would prompt for one
    except OSError as error:
        message = f"cannot use the certificate {cert} with the key {key}: {error.strerror}"
        raise Invalid("bad_config", message, CERTIFICATE_HINT) from None
    return context
