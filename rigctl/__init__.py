"""The client of rigd: `Client`, `AsyncClient` and the `rigctl` command."""

__version__ = "0.1.0"
__all__ = ["AsyncClient", "Client", "RigError"]

# Every command and hook imports this package, so it loads nothing until asked, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rigctl.async_client import AsyncClient
    from rigctl.client import Client
    from rigctl.errors import RigError
else:

    def __getattr__(name):
        from importlib import import_module

        homes = {"AsyncClient": "async_client", "Client": "client", "RigError": "errors"}
        if name not in homes:
            raise AttributeError(f"module 'rigctl' has no attribute {name!r}")
        return getattr(import_module(f"rigctl.{homes[name]}"), name)
