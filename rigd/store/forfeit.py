"""The one kind of refusal that changes something."""

from collections.abc import Callable

from rigctl.errors import Denied
from rigd.store.tx import Tx


class Forfeit(Denied):
    """The refused job is undone like any other. Then `consequence` runs, as the daemon."""

    consequence: Callable[[Tx], None]
