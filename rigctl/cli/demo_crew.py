"""The team of `rigctl demo --board`. Its agents are scripts, which do react to what you decide."""

import random
from collections.abc import Callable
from contextlib import suppress

from rigctl import Client
from rigctl.api.item import Item
from rigctl.errors import Conflict, Denied

AGENTS = ("lead@shop", "dev@shop", "qa@shop", "ops@shop")
WORKERS = ("a", "b", "c")
POOL = "product-pages@shop"
SEARCH = """Add search to the shop

Shoppers should find products by **name and description**.

- Index `products.name` and `products.blurb`
- Rank the matches by sales
"""
SEARCH_NOTES = b"""Searching 12,400 products for "red wool scarf":

any word      214 matches, the best of them first
whole phrase    3 matches, and none for "wool scarf red"
"""


class Crew:
    """`connect` gives the client of a seat and worker. `tell` narrates."""

    def __init__(self, connect: Callable[..., Client], tell: Callable[[str], None]) -> None:
        self._connect, self._tell = connect, tell
        self._chance = random.Random(1)
        self._held: dict[str, str] = {}  # the pool's rows, by worker
        self._asked: dict[str, str] = {}  # rows that wait on the person, and their seats
        self._taken: list[tuple[str, str]] = []  # what the agents claimed at the last step

    def _ask(self, seat: str, id: str, question: str, evidence: str, *options: str) -> None:
        self._connect(seat).queue.block(
            id, on="human", summary=question, evidence_ref=evidence, option=list(options)
        )
        self._asked[id] = seat

    def stage(self) -> None:
        """A morning's work, with two questions open and one failure."""
        self._connect("human").seat.add(list(AGENTS))
        lead, dev, qa, ops = map(self._connect, AGENTS)

        design = lead.queue.create(destination="lead", body=SEARCH, priority="urgent").item.id
        search = lead.queue.handoff(design, to="dev", note="The design is agreed.").created.id
        dev.queue.claim(search)
        dev.queue.update(search, note="The index is built. Only the query parser is left.")
        dev.artifact.put(search, name="search-notes.txt", content=SEARCH_NOTES)
        lead.queue.create(destination="qa", body="Check search on phones", after=[search])
        lead.queue.create(destination="ops", body="Release 2.4", after=[search])
        question = "Should search match any word, or only the whole phrase?"
        self._ask("dev@shop", search, question, "search-notes.txt", "Any word", "Whole phrase")

        migration = self._claimed("ops@shop", "Move orders to the new schema", "critical")
        question = "The migration locks orders for about 40 seconds. Run it now?"
        evidence = "migrations/0042_orders.sql"
        self._ask("ops@shop", migration, question, evidence, "Run it now", "Tonight at 02:00")

        upgrade = self._claimed("dev@shop", "Upgrade the payment library")
        dev.queue.fail(upgrade, error="Three refund tests fail with version 9.")
        self._claimed("dev@shop", "Fix the rounding of cart totals")
        self._claimed("qa@shop", "Write fixtures for the returns flow")
        certificate = self._claimed("ops@shop", "Renew the staging certificate")
        ops.queue.block(certificate, on="external:DNS to propagate", wake_after="30m")

        qa.stream.emit(
            body="`test_login` failed twice today, and passed on a rerun.", hint_type="bug"
        )
        ops.stream.emit(body="Product images are 80% of our traffic.", hint_tags=["speed"])
        pages = [f"Rewrite the page of product {number}" for number in range(1001, 1301)]
        lead.pool.init(POOL, items=pages, prompt="Use the new house style.", max_usd=20)
        for _ in range(4):
            self._work_on_pool()

    def _claimed(self, seat: str, body: str, priority: str | None = None) -> str:
        made = self._connect("lead@shop").queue.create(
            destination=seat, body=body, priority=priority
        )
        self._connect(seat).queue.claim(made.item.id)
        return made.item.id

    def step(self) -> None:
        """Each agent makes one move."""
        taken, self._taken = self._taken, []
        for seat, id in taken:
            with suppress(Conflict, Denied):  # the person may have taken it away meanwhile
                item = self._connect(seat).queue.complete(id).item
                self._tell(f"{seat} finished: {item.summary}")
        for id, seat in list(self._asked.items()):
            item = self._connect(seat).queue.show(id).item
            if item.state != "blocked":
                del self._asked[id]
                self._carry_on(seat, item)
        for seat in AGENTS:
            if ready := self._connect(seat).queue.claim(next=True).item:
                self._taken.append((seat, ready.id))
        self._work_on_pool()

    def _carry_on(self, seat: str, item: Item) -> None:
        if item.decision and item.holder == seat:
            self._tell(f"{seat} was woken with your decision: {item.decision}")
            with suppress(Conflict, Denied):
                self._connect(seat).queue.handoff(item.id, to="qa", note="Done as decided.")

    def _work_on_pool(self) -> None:
        for worker in self._chance.sample(WORKERS, 2):
            client = self._connect("dev@shop", worker)
            if id := self._held.pop(worker, None):
                with suppress(Conflict, Denied):
                    cents = self._chance.randint(2, 8)
                    client.pool.budget_add(item=id, usd=cents / 100, tokens=cents * 1700)
                    client.queue.complete(id)
            if item := client.queue.claim(next=True, from_=POOL).item:
                self._held[worker] = item.id
