"""The two ways to commit, under the lock and by an offer, when the world is not as assumed."""

import asyncio
import socket
import time

import pytest
from msgspec import json

from rigctl.async_transport import AsyncTransport
from rigd.model.caller import Credentials
from rigd.server.dispatch import Dispatcher
from rigd.store import decider
from rigd.store.postgres import offers, session
from tests.support import batch
from tests.support.rig import refused, until
from tests.support.tokens import with_token


@pytest.fixture(autouse=True)
def overlap_at_any_speed(monkeypatch):
    monkeypatch.setattr(offers, "QUICK", 10**9)


@pytest.fixture(params=["offer", "lock"])
def way(request, monkeypatch):
    if request.param == "lock":
        monkeypatch.setattr(decider, "TRUST", 0)
    return request.param


def win_trust(rig):
    """Write until the daemon decides from memory, and overlaps its batches."""
    writer = rig.service.store.writer
    until(lambda: rig.create(body=f"Warm {time.time_ns()}") and writer.overlaps)


def times_turned_down(postgres):
    return (postgres.folder / "log").read_text().count("ERROR:  rigd decided a batch")


@pytest.mark.parametrize("seat", ["lead@shop", "lead"])
def test_a_batch_costs_one_round_trip_as_an_offer_and_two_under_the_lock(way, proxied, proxy, seat):
    async def create(count):
        async with proxied.async_client("lead@shop") as lead:
            await asyncio.gather(
                *(lead.queue.create(destination=seat, body=f"{count} {n}") for n in range(count))
            )

    proxied.on_loop(create(2))
    proxied.on_loop(proxied.service.store.roster())  # or a background task may read it meanwhile
    proxy.messages.clear()
    proxied.on_loop(create(5))
    sent = [message for message in proxy.messages if message[5:6] == b"\0" and message[6:7] == b"s"]
    assert len(sent) == {"offer": 1, "lock": 2}[way]


@pytest.fixture
def locks(monkeypatch):
    """An entry for each batch that takes the lock, which none does merely to read the clock."""
    taken, lock = [], session.PostgresSession.lock
    monkeypatch.setattr(decider, "TRUST", 10**9)
    monkeypatch.setattr(session.PostgresSession, "lock", lambda *a: taken.append(1) or lock(*a))
    return taken


def test_writes_by_short_id_are_offered_and_so_is_a_closing_in_a_pool(proxied, locks):
    proxied.lead.pool.init("jobs@shop")
    first, _ = (proxied.create("jobs@shop", f"Job {n}")[-8:] for n in range(2))
    win_trust(proxied)
    locks.clear()
    proxied.dev.queue.claim(first)
    assert proxied.dev.queue.complete(first).item.state == "done"
    assert locks == []


def test_a_create_is_offered_though_only_its_token_says_who_calls(proxied, locks):
    lead, _ = with_token(proxied, "lead@shop")
    lead.queue.create(destination="dev", body="First")
    win_trust(proxied)
    locks.clear()
    assert lead.queue.create(destination="dev", body="Second").twin is None
    assert locks == []
    assert lead.queue.create(destination="dev", body="First").twin


def test_a_commit_whose_reply_is_lost_is_acknowledged_once(way, proxied, proxy):
    proxy.lose = "reply"
    id = proxied.create()
    assert proxy.lose is None
    assert proxied.sql("SELECT id FROM item") == [(id,)]


def test_a_commit_that_never_arrived_is_made_again_or_refused(way, proxied, proxy):
    id = proxied.create()
    proxy.lose = "request"
    if way == "lock":
        with refused("unavailable"):
            proxied.dev.queue.claim(id)
    assert proxied.dev.queue.claim(id).item.attempt == 1
    assert proxy.lose is None and proxied.history(id) == ["created", "claimed"]


def test_a_commit_that_cannot_be_traced_says_so_and_its_key_settles_it(
    way, proxied, proxy, monkeypatch
):
    monkeypatch.setattr(session, "SEEK_OUTCOME_FOR", 0.2)
    proxy.lose, proxy.down_after_loss = "reply", True
    with refused("outcome_unknown"):
        proxied.create(key="once")
    proxy.down = False
    id = proxied.create(key="once")
    assert proxied.sql("SELECT id FROM item") == [(id,)]


def test_an_offer_that_arrives_after_it_was_given_up_does_nothing(
    proxied, proxy, background, postgres, database_url, monkeypatch
):
    monkeypatch.setattr(session.Peers, "_listen", lambda self: asyncio.sleep(0))
    proxied.restart()  # now no reconnection moves the head
    win_trust(proxied)
    before, sent = times_turned_down(postgres), proxy.commits
    proxy.lets_commits_pass.clear()
    making = background(proxied.create, body="Once")
    until(lambda: proxy.commits > sent)
    proxied.on_loop(proxied.service.store.writer.turn.acquire())  # so it is not made again yet
    proxy.drop_daemons()
    until(lambda: postgres.sql("SELECT 1 FROM writer_receipt WHERE ended", database_url))
    proxy.lets_commits_pass.set()
    until(lambda: times_turned_down(postgres) > before)
    proxied._loop.call_soon_threadsafe(proxied.service.store.writer.turn.release)
    id = making.result()
    assert proxied.sql("SELECT id FROM item WHERE body = 'Once'") == [(id,)]


def test_offers_lose_to_a_commit_that_got_there_first(
    proxied, proxy, daemon, background, postgres, database_url
):
    """The rival's one commit leaves the head just where the second offer expects it."""
    rival = daemon()
    id = proxied.create()
    win_trust(proxied)
    before, sent = times_turned_down(postgres), proxy.commits
    proxy.lets_commits_pass.clear()
    claim = background(proxied.client("dev@shop", "slow").queue.claim, id)
    until(lambda: proxy.commits == sent + 1)
    complete = background(completion, proxied, id)
    until(lambda: proxy.commits == sent + 2)
    rival.client("dev@shop", "quick").queue.claim(id)
    proxy.lets_commits_pass.set()
    with refused("already_claimed"):
        claim.result()
    with refused("not_holder"):
        complete.result()
    assert times_turned_down(postgres) == before + 2
    assert (rival.item(id).worker, rival.history(id)) == ("quick", ["created", "claimed"])
    assert rival.human.audit.verify().ok


def completion(rig, id):
    async def complete():
        async with rig.async_client("dev@shop", "slow") as client:
            return await client.queue.complete(id)

    return asyncio.run(complete())


def test_an_offer_that_is_turned_down_leaves_no_text_in_the_servers_log(proxied, postgres):
    first = proxied.create(body="The password is tulip-47", key="once")
    before = times_turned_down(postgres)
    assert proxied.create(body="The password is tulip-47", key="once") == first
    assert times_turned_down(postgres) == before + 1
    assert "tulip" not in (postgres.folder / "log").read_text()


def test_a_repeated_batch_is_turned_down_though_a_call_that_it_refused_now_runs(proxied, postgres):
    calls = [batch.create("Early", "ops@shop"), batch.create("Taken", "dev@shop")]
    refusal, taken = batch.send(proxied, calls)
    proxied.human.seat.add(["ops@shop"])
    proxied.dev.queue.complete(taken["item"]["id"])  # so that it has no twin to give it away
    win_trust(proxied)
    before = (postgres.folder / "log").read_text().count("reply_pkey")
    early, again = batch.send(proxied, calls)
    assert (refusal, early["item"]["body"], again) == ("unknown_seat", "Early", taken)
    assert (postgres.folder / "log").read_text().count("reply_pkey") == before + 1


def test_a_repeat_is_noticed_beside_another_seats_first_use_of_its_key(proxied):
    id = proxied.create()
    first = proxied.dev.queue.claim(id, key="k")
    win_trust(proxied)
    run = proxied.service.part(Dispatcher).run

    async def together():
        repeat = "queue.claim", b'{"id": "%b"}' % id.encode(), "k"
        new = "queue.create", b'{"destination": "qa@shop", "body": "New"}', "k"
        return await asyncio.gather(
            run([repeat], Credentials("dev@shop")), run([new], Credentials("qa@shop"))
        )

    [again], _ = proxied.on_loop(together())
    assert again == json.encode(first)


def test_a_batch_with_a_read_between_its_writes_is_not_turned_down(proxied, postgres):
    win_trust(proxied)
    before = (postgres.folder / "log").read_text().count("ERROR")
    one, two = batch.create("One", "dev@shop"), batch.create("Two", "dev@shop")
    replies = batch.send(proxied, [one, ("seat.list", {}), two])
    assert replies[2]["item"]["body"] == "Two"
    assert (postgres.folder / "log").read_text().count("ERROR") == before


@pytest.mark.parametrize("destination", ["dev@shop", "DEV"])  # the second is looked up late
def test_guesses_that_keep_failing_are_given_up(proxied, postgres, destination):
    first = proxied.create()
    before = times_turned_down(postgres)
    for _ in range(30):
        made = proxied.lead.queue.create(destination=destination, body="Do the thing")
        assert made.twin
    assert times_turned_down(postgres) == before + 1
    assert proxied.item(first).state == "pending"


def test_a_kind_of_write_that_needs_a_query_is_seldom_guessed(proxied, monkeypatch):
    ids = [proxied.create(body=f"Row {n}") for n in range(10)]
    proxied.restart()
    win_trust(proxied)
    asked, rows = [], decider.NoSession.rows
    monkeypatch.setattr(decider.NoSession, "rows", lambda *given: asked.append(1) or rows(*given))
    for id in ids:
        proxied.dev.queue.claim(id[-8:])  # a short id that it has not met is looked up
    assert asked == [1]


@pytest.mark.parametrize("step", [900, -900])
def test_an_offer_is_never_ahead_of_the_databases_clock(proxy, daemon, monkeypatch, step):
    offset = 0
    monkeypatch.setattr(decider, "time_ns", lambda: time.time_ns() + offset * 10**6)
    rig = daemon(url=proxy.url, clock=None)
    win_trust(rig)
    rig.write(lambda tx: None)
    offset, began = step, time.time()
    made_at = rig.item(rig.create()).created_at.timestamp()
    assert began - 0.1 < made_at <= time.time()


def test_a_daemon_that_freezes_halfway_through_an_offer_loses_the_lock(
    short_timeouts, proxied, proxy, daemon, background, postgres
):
    other = daemon()
    win_trust(proxied)
    proxy.lose = "end"
    frozen = background(proxied.create, body="Frozen")
    until(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE backend_xid IS NOT NULL"))
    ids = [other.create(body="Other"), frozen.result()]
    assert other.sql("SELECT id FROM item WHERE body NOT LIKE 'Warm%' ORDER BY no") == [
        (id,) for id in ids
    ]


def test_an_offer_larger_than_the_sockets_room_arrives_whole(proxied, proxy):
    writing = proxied.service.store.engine._session.pipeline.socket
    with socket.fromfd(writing, socket.AF_INET, socket.SOCK_STREAM) as copy:
        copy.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2048)
    body = "All work and no play. " * 10_000
    assert proxied.item(proxied.create(body=body)).body == body


def test_a_shared_client_keeps_two_batches_in_flight_but_a_burst_in_order(proxied, monkeypatch):
    sizes, post = [], AsyncTransport.post

    def counted(self, name, body, *rest):
        sizes.append(body.count(b'"op"'))
        return post(self, name, body, *rest)

    async def run():
        async with proxied.async_client("lead@shop") as lead:

            def create(body):
                return lead.queue.create(destination="dev@shop", body=body)

            async def caller(n):
                await create(f"First {n}")
                await create(f"Second {n}")

            await asyncio.gather(*map(caller, range(16)))
            for burst in range(2):
                await asyncio.gather(*(create(f"Burst {burst}.{n:02}") for n in range(16)))

    win_trust(proxied)
    monkeypatch.setattr(AsyncTransport, "post", counted)
    asyncio.run(run())
    assert sizes == [16, 8, 8, 16, 16]
    bursts = proxied.sql("SELECT body FROM item WHERE body LIKE 'Burst%' ORDER BY no")
    assert len(bursts) == 32 and bursts == sorted(bursts)
