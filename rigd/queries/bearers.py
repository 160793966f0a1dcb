"""Tokens as reads see them, and cutting off the requests of a token that has ended."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rigctl.errors import RigError, Unauthenticated, Unavailable
from rigd.domain.identity import check_token, token_ended
from rigd.model.caller import Proof
from rigd.model.item import Item
from rigd.model.token import TOKENS, Token
from rigd.store.store import Store

# In case the word of another daemon's revocation is late, or the store could not be read.
RECHECK = 5


def for_strangers(error: Unavailable) -> Unavailable:
    """The store's own errors say where it is, which is not for a caller who may be anyone."""
    hint = "on the daemon's machine: rigctl doctor"
    return Unavailable(error.code, "the daemon cannot read its store", hint)


class Bearers:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Tokens that were good when last read. This only says whose requests are worth parsing.
        self._known: set[Proof] = set()
        self._open: dict[asyncio.Timeout, str] = {}
        self._ended: dict[asyncio.Timeout, Unauthenticated] = {}

    async def check(self, proof: Proof) -> Token:
        """The token as it is stored now, or a refusal."""
        store = self._store
        token = next(iter(await store.find(Token, "id = :id", id=proof.id)), None)
        parent = None
        if token and token.parent:
            [parent] = await store.find(Item, "id = :id", id=token.parent)
        return check_token(proof, token, parent, store.now())

    async def admit(self, proof: Proof) -> None:
        """Turn strangers away before their request is read, at no cost to those known."""
        if proof not in self._known:
            try:
                await self.check(proof)
            except Unavailable as error:
                raise for_strangers(error) from None
            self._known.add(proof)

    @asynccontextmanager
    async def while_valid(self, id: str) -> AsyncIterator[None]:
        """Interrupt the block with a refusal if this token ends meanwhile."""
        cutoff = asyncio.timeout(None)
        try:
            async with cutoff:
                self._open[cutoff] = id
                yield
        except TimeoutError:
            if cutoff not in self._ended:
                raise
            raise self._ended[cutoff] from None
        finally:
            self._open.pop(cutoff, None)
            self._ended.pop(cutoff, None)

    async def watch(self) -> None:
        with self._store.hub.listen(TOKENS) as bell, suppress(RigError):  # raised when stopping
            while True:
                if await bell.wait(RECHECK):
                    self._known.clear()
                with suppress(RigError):
                    await self._cut_off()

    async def _cut_off(self) -> None:
        if not self._open:
            return
        among = "id IN (SELECT value FROM each(:ids))"
        found = await self._store.find(Token, among, ids=list(set(self._open.values())))
        states = {token.id: token.state_at(self._store.now()) for token in found}
        for cutoff, id in list(self._open.items()):
            if states.get(id, "active") != "active":
                del self._open[cutoff]
                self._ended[cutoff] = token_ended(id, states[id])
                cutoff.reschedule(0)
