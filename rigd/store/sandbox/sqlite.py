"""Users' SQL on SQLite: each statement gets a process, which is capped and can be killed."""

import asyncio
import marshal
import signal
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from rigctl.errors import Unavailable
from rigd.store.engine import Params
from rigd.store.sandbox import base, statement
from rigd.store.sandbox.base import Table

CHILD = Path(__file__).with_name("child.py")
START_WITHIN = 8  # seconds; the child times the statement itself


def _backquoted(name: str) -> str:
    """SQLite takes a misspelt "name" for a string, but not a misspelt `name`."""
    return "`" + name.replace('""', '"').replace("`", "``") + "`"


class SqliteSandbox:
    def __init__(self, read_only_uri: str) -> None:
        self._uri = read_only_uri

    async def check(self, sql: str, params: Params) -> None:
        await self.run(f"EXPLAIN {sql}", params, 0)

    async def run(self, sql: str, params: Params, rows: int) -> Table:
        caps = base.SECONDS, base.MEMORY_BYTES, base.RESULT_BYTES
        sql = statement.rewritten(sql, "quoted", _backquoted)
        job = marshal.dumps((self._uri, base.RELATIONS, *caps, sql, dict(params), rows))
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-I", "-S", CHILD, stdin=PIPE, stdout=PIPE
        )
        try:
            async with asyncio.timeout(START_WITHIN + base.SECONDS):
                answer, _ = await child.communicate(job)
        except TimeoutError:
            raise base.too_slow() from None
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    child.kill()
                await child.communicate()
        if child.returncode == -signal.SIGALRM:
            raise base.too_slow()
        ended = "died", f"its process ended with status {child.returncode}"
        match ended if child.returncode else marshal.loads(answer):
            case "table", (columns, found):
                return columns, found
            case "broken", explanation:
                raise base.broken(explanation)
            case "too big", _:
                raise base.too_big()
            case "too hungry", _:
                raise base.too_hungry()
            case outcome:
                cause = f"the view could not be run: {outcome[1]}"
                raise Unavailable("unavailable", cause, "rigctl daemon logs")
