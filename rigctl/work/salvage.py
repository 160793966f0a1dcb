"""Recording the cost of a run whose runner died. Its keeper runs this, with its output as input.

The report has the key that the runner would have used, so it counts once whoever sent it first.
"""

import os
import sys
from pathlib import Path

from rigctl.api.pool import PoolApi
from rigctl.client import Client
from rigctl.errors import RigError
from rigctl.work import output
from rigctl.work.commands import Ended


def main(key: str, pool: str) -> None:
    os.environ["RIG_AUTOSTART"] = "0"  # whatever ended the runner may be shutting all down
    id, usage_file = os.environ["RIG_ITEM"], Path(os.environ["RIG_USAGE_FILE"])
    try:
        cost = output.cost_of(Ended(stdout=sys.stdin.buffer.read()), usage_file)
        if report := cost.report(pool or None, id, key):
            with Client() as client:
                client.call(PoolApi.budget_add, report)
    except RigError as error:
        sys.exit(f"rigctl: {id[-8:]}: no cost was recorded: {error.message}")


if __name__ == "__main__":
    main(*sys.argv[1:])
