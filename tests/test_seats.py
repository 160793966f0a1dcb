"""Seats, rigs and who the caller is."""

from tests.support.rig import refused


def test_seats_are_listed_with_their_load(rig):
    rig.create()
    rig.claimed()
    rig.dev.queue.block(rig.claimed(), wake_after="1h")
    seats = {seat.name: seat for seat in rig.lead.seat.list().items}
    assert list(seats) == ["dev@shop", "human@host", "lead@shop", "qa@shop"]
    dev = seats["dev@shop"]
    assert (dev.pending, dev.in_progress, dev.blocked, dev.last_seen) == (1, 1, 1, rig.clock.at())
    assert seats["qa@shop"].last_seen is None


def test_adding_seats_is_all_or_nothing(rig):
    for names in (["ok@shop", "not ok@shop"], ["ok@shop", "a@b@c"], ["ok@shop", "agent@host"]):
        with refused("invalid"):
            rig.human.seat.add(names)
    with refused("unknown_seat"):
        rig.human.seat.add(["ok@shop"], lead="nobody")
    with refused("unknown_seat"):
        rig.create("ok")


def test_an_agent_cannot_make_itself_a_person(rig):
    with refused("human_required"):
        rig.dev.seat.add(["boss@shop"], human=True)
    with refused("seat_exists"):
        rig.human.seat.add(["dev@shop"], human=True)


def test_a_person_writes_to_the_only_rig_and_must_name_one_of_several(fresh):
    assert fresh.human.seat.add(["dev"]).items[0].name == "dev@main"
    assert fresh.human.queue.create(destination="Dev", body="Go").item.rig == "main"
    fresh.human.seat.add(["dev@depot"])
    with refused("ambiguous_rig") as caught:
        fresh.human.queue.create(destination="dev", body="Go")
    assert "depot, main" in caught.value.message
    assert fresh.human.queue.create(destination="dev", body="Go", rig="depot").item.rig == "depot"


def test_an_unknown_caller_is_refused(rig):
    with refused("unknown_seat"):
        rig.client("dve@shop").queue.list()
    with refused("unknown_seat"):
        rig.client("dve@shop").queue.create(destination="qa", body="Go")


def test_retiring_a_seat_moves_its_work(rig):
    pending, held, parked = rig.create(), rig.claimed(), rig.claimed()
    rig.dev.queue.block(parked, wake_after="1m")
    asked = rig.dev.queue.create(destination="lead", body="Advise").item.id
    with refused("denied"):
        rig.qa.seat.retire("dev", to="qa")
    assert rig.human.seat.retire("dev", to="qa").moved == 3
    rig.advance("1m")
    assert {item.id for item in rig.qa.queue.claim(next=True, count=9).items} == {
        pending, held, parked,
    }  # fmt: skip
    with refused("unknown_seat") as caught:
        rig.create("dev")
    assert "qa@shop" in caught.value.hint
    rig.lead.queue.complete(asked)
    assert asked in [notice.item_id for notice in rig.read_notices("qa@shop")]


def test_a_process_with_a_seat_cannot_name_another(rig):
    as_dev = {"RIG_SEAT": "dev@shop"}
    assert rig.cli_json("queue", "whoami", env=as_dev)["seat"] == "dev@shop"
    error = rig.cli_json("queue", "whoami", "--as", "human", env=as_dev, code=5)["error"]
    assert error["code"] == "identity_conflict"


def test_seat_run_starts_a_program_as_the_seat(rig):
    out = rig.cli(
        "seat", "run", "dev", "--", "sh", "-c", 'echo "$RIG_SEAT $RIG_WORKER"; exit 9', code=9
    )
    seat, worker = out.stdout.split()
    assert seat == "dev@shop" and worker
