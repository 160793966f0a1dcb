"""Inbox and outbox: one trail, which the sender can follow to its end."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.rig import refused, until
from tests.support.tokens import http


def drop(rig, body="Could you check the cart?", **fields):
    return rig.lead.queue.inbox_drop("dev", body=body, **fields).entry.id


def sent(rig):
    return rig.lead.queue.outbox_list().items


def kinds(rig, seat):
    return [notice.kind for notice in rig.read_notices(seat)]


def test_the_sender_sees_an_entry_dropped_then_told_then_absorbed(rig):
    id = drop(rig, urgency="urgent", tags=["cart"])
    assert [(e.id, e.state, e.told) for e in sent(rig)] == [(id, "pending", False)]
    [notice] = rig.read_notices("dev@shop")
    assert (notice.kind, notice.priority, notice.action) == ("inbox", "urgent", True)
    assert f"inbox-absorb {id[-8:]}" in notice.text
    assert [(e.state, e.told) for e in sent(rig)] == [("pending", True)]

    row = rig.dev.queue.inbox_absorb(id[-8:], tier="fast").item
    assert (row.source, row.destination, row.state) == ("lead@shop", "dev@shop", "pending")
    assert (row.priority, row.tier, row.tags) == ("urgent", "fast", ["cart", f"inbox:{id}"])
    assert [(e.state, e.item_id) for e in sent(rig)] == [("absorbed", row.id)]
    assert rig.dev.queue.inbox_pending().items == []
    rig.dev.queue.complete(row.id)
    assert rig.dev.notice.list().items == []
    assert kinds(rig, "lead@shop") == ["outcome"]


def test_absorbing_opens_exactly_one_row_however_many_try(rig):
    id = drop(rig)
    workers = [rig.client("dev@shop", f"w{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        opened = set(pool.map(lambda worker: worker.queue.inbox_absorb(id).item.id, workers))
    assert [row.id for row in rig.human.queue.list(all=True).items] == list(opened)


def test_a_denial_reaches_the_sender_with_its_reason(rig):
    id = drop(rig)
    rig.dev.queue.inbox_deny(id, reason="That is for qa")
    [notice] = rig.read_notices("lead@shop")
    assert (notice.kind, "That is for qa" in notice.text) == ("denied", True)
    assert [(e.state, e.reason) for e in sent(rig)] == [("denied", "That is for qa")]
    assert rig.dev.notice.list().items == rig.human.queue.list(all=True).items == []


def test_reading_shows_an_entry_whole_and_no_work_follows(rig):
    body = "A long note. " * 1000
    id = drop(rig, body)
    [listed] = rig.dev.queue.inbox_pending().items
    assert (len(listed.body), listed.truncated) == (500, True)
    assert rig.dev.queue.inbox_show(id).entry.state == "pending"
    assert rig.dev.queue.inbox_read(id).entry.body == body
    assert [entry.state for entry in sent(rig)] == ["read"]
    assert rig.read_notices("lead@shop") == rig.human.queue.list(all=True).items == []


ANSWERS = {
    "absorbed": lambda client, id: client.queue.inbox_absorb(id),
    "read": lambda client, id: client.queue.inbox_read(id),
    "denied": lambda client, id: client.queue.inbox_deny(id, reason="No"),
}


@pytest.mark.parametrize("state", ANSWERS)
def test_only_its_destination_answers_an_entry_and_only_once(rig, state):
    id = drop(rig)
    for stranger in (rig.lead, rig.qa, rig.human):
        with refused("not_holder"):
            ANSWERS[state](stranger, id)
    first = ANSWERS[state](rig.dev, id).entry
    rig.advance("1s")
    assert ANSWERS[state](rig.dev, id).entry == first
    for other in ANSWERS.keys() - {state}:
        with refused("already_closed"):
            ANSWERS[other](rig.dev, id)
    assert [entry.state for entry in sent(rig)] == [state]


def test_a_script_with_no_name_can_write_to_a_person_but_not_answer_for_one(rig):
    id = rig.client().queue.inbox_drop("human", body="The disk is nearly full").entry.id
    assert kinds(rig, "human@host") == ["inbox"]
    with refused("human_required"):
        rig.client().queue.inbox_read(id)
    assert rig.human.queue.inbox_read(id).entry.state == "read"


def test_an_inbox_is_listed_most_pressing_first_and_an_outbox_newest_first(rig):
    ids = [drop(rig, urgency=urgency) for urgency in ("routine", "critical", "routine", "urgent")]
    page = rig.human.queue.inbox_pending("dev", limit=2)
    rest = rig.human.queue.inbox_pending("dev", cursor=page.next_cursor)
    assert [entry.id for entry in page.items + rest.items] == [ids[n] for n in (1, 3, 0, 2)]
    page = rig.human.queue.outbox_list("lead", limit=3)
    rest = rig.human.queue.outbox_list("lead", cursor=page.next_cursor)
    assert [entry.id for entry in page.items + rest.items] == ids[::-1]


def test_a_recorded_dispatch_is_in_the_outbox_alone(rig):
    drop(rig)
    id = rig.lead.queue.outbox_record(destination="qa", body="Said it in chat").entry.id
    assert [e.id for e in rig.lead.queue.outbox_list(state=["recorded"]).items] == [id]
    assert rig.qa.queue.inbox_pending().items == rig.read_notices("qa@shop") == []
    with refused("already_closed"):
        rig.qa.queue.inbox_absorb(id)


def test_nothing_can_be_dropped_where_nobody_would_read_it(rig):
    rig.lead.pool.init("crew", items=["one"])
    with refused("unknown_seat"):
        rig.lead.queue.inbox_drop("deev", body="Hello")
    with refused("invalid"):
        rig.lead.queue.inbox_drop("crew", body="Hello")
    assert sent(rig) == []


def test_an_unanswered_entry_reminds_its_destination_and_then_tells_its_sender(rig):
    id = drop(rig)
    assert kinds(rig, "dev@shop") == ["inbox"]
    rig.advance("15m")
    assert (kinds(rig, "dev@shop"), kinds(rig, "lead@shop")) == (["reminder"], [])
    rig.advance("45m")
    assert (kinds(rig, "dev@shop"), kinds(rig, "lead@shop")) == ([], ["reminder"])
    rig.advance("2d")
    assert kinds(rig, "dev@shop") == kinds(rig, "lead@shop") == []
    assert rig.dev.queue.inbox_absorb(id).item


def test_a_retired_seats_inbox_passes_to_its_heir(rig):
    id = drop(rig)
    rig.human.seat.retire("dev@shop", to="qa@shop")
    assert [(e.destination, e.told) for e in sent(rig)] == [("qa@shop", False)]
    assert kinds(rig, "qa@shop") == ["inbox"]
    assert rig.qa.queue.inbox_absorb(id).item.destination == "qa@shop"


def test_a_drop_whose_reply_was_lost_is_retried_into_its_first_reply(rig):
    body = json.dumps({"destination": "dev", "body": "Only once"})
    headers = {"Rig-Seat": "lead@shop", "Idempotency-Key": "auto:lost"}
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(rig.home.socket())
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        start = f"POST /v1/queue.inbox-drop HTTP/1.1\r\nHost: rigd\r\nContent-Length: {len(body)}"
        caller.sendall(f"{start}\r\n{lines}\r\n{body}".encode())
        [stored] = until(lambda: sent(rig))  # and it leaves without reading the reply
    rig.dev.queue.inbox_read(stored.id)
    rig.restart()
    with closing(http(rig, "POST", "/v1/queue.inbox-drop", None, body, headers)) as response:
        entry = json.load(response)["entry"]
    assert (entry["id"], entry["state"]) == (stored.id, "pending")
    assert [entry.state for entry in sent(rig)] == ["read"]
