"""Network addresses. Daemon and client must agree on which may do without TLS."""

from ipaddress import ip_address
from urllib.parse import urlsplit


def host_and_port(address: str) -> tuple[str, int | None]:
    """Take apart `HOST`, `HOST:PORT` or `[IPv6]:PORT`. Anything more raises ValueError."""
    parts = urlsplit(f"//{address}")
    plain = address.isprintable() and " " not in address and "@" not in address
    if not (plain and parts.hostname and parts.netloc == address):
        raise ValueError("it should be a host and a port")
    parts.hostname.encode("idna")
    return parts.hostname, parts.port


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
