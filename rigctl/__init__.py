"""The client of rigd: `Client`, `AsyncClient` and the `rigctl` command."""

# Every command and hook imports this package, so it loads nothing until asked.
lazy from rigctl.async_client import AsyncClient
lazy from rigctl.client import Client
lazy from rigctl.errors import RigError

__version__ = "0.1.0"
__all__ = ["AsyncClient", "Client", "RigError"]
