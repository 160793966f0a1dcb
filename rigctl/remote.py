"""A daemon on the network. Only callers that have a URL import this."""

import os
import ssl
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection, IncompleteRead

from rigctl.address import host_and_port, is_loopback
from rigctl.errors import Invalid, Unavailable, invalid
from rigctl.transport import not_rigd

DROPPED = (ConnectionError, IncompleteRead, ssl.SSLEOFError, ssl.SSLZeroReturnError)


class Remote:
    """Neither client follows a redirect or uses a proxy, so a token goes to this URL alone."""

    def __init__(self, url: str, ca_file: str | os.PathLike[str] | None) -> None:
        scheme, _, address = url.strip().rstrip("/").partition("://")
        try:
            self.host, self.port = host_and_port(address)
        except ValueError:
            scheme = ""
        if scheme.lower() not in ("http", "https"):  # not quoted, as it may hold a password
            raise invalid("RIG_URL must read https://HOST:PORT, with no user, path or query")
        self.url = f"{scheme.lower()}://{address}"
        self.secure = scheme.lower() == "https"
        self._ca_file = ca_file or os.environ.get("RIG_CA_FILE") or None
        if not (self.secure or is_loopback(self.host)):
            raise Invalid(
                "tls_required",
                f"{self.url} is not loopback, so a token would cross the network in clear",
                f"use https://{address}",
            )

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        """It trusts the given authorities alone, or if there are none, the system's."""
        if not self.secure:
            return None
        try:
            authorities = self._ca_file and os.path.expanduser(self._ca_file)
            return ssl.create_default_context(cafile=authorities)
        except OSError as error:
            raise invalid(
                f"RIG_CA_FILE: cannot use {self._ca_file}: {error.strerror}",
                "it should name a PEM file of certificates",
            ) from None

    def connect(self, timeout: float) -> HTTPConnection:
        connection = (
            HTTPSConnection(self.host, self.port or 443, timeout=timeout, context=self.tls)
            if self.tls
            else HTTPConnection(self.host, self.port or 80, timeout=timeout)
        )
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            if isinstance(error, TimeoutError):  # nothing was sent, so nothing is in doubt
                raise self.unreachable(error) from None
            raise
        return connection

    def unreachable(self, error: OSError) -> Unavailable:
        if isinstance(error, ssl.SSLCertVerificationError):
            return Unavailable(
                "untrusted_certificate",
                f"{self.url} cannot be trusted: {error.verify_message}",
                "use the name on its certificate; for a private authority, set RIG_CA_FILE",
            )
        code = "not_running" if isinstance(error, ConnectionRefusedError) else "unavailable"
        return Unavailable(
            code,
            f"cannot reach {self.url}: {error.strerror or error}",
            "check RIG_URL, and that rigd run --listen is running there",
        )


def as_failure(error: OSError | HTTPException, place: str) -> OSError:
    """What went wrong on an HTTP connection, in the terms that `Attempts` knows."""
    if isinstance(error, DROPPED) and not isinstance(error, ConnectionRefusedError):
        return ConnectionResetError()
    if isinstance(error, OSError):
        return error
    raise not_rigd(place)
