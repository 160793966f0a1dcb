"""What each page says, on both engines."""

import pytest

from rigd.board.site import row, work
from tests.support.board import ask, visitor

PAGES = ("", "work", "work?state=closed", "pools", "stream", "flow", "views")


def in_order(text, *parts):
    at = 0
    for part in parts:
        assert part in text[at:], f"{part!r} is not in {text[at:]!r}"
        at = text.index(part, at) + len(part)


def test_an_empty_board_says_what_to_do_next(person):
    hints = ("queue block", "queue create", "No rows match", "pool init", "stream emit")
    for path, hint in zip(PAGES, (*hints, "Once rows close", "view register"), strict=True):
        assert hint in person.page(path).words


def test_a_question_has_its_asker_age_evidence_and_what_waits_behind_it(rig, person):
    parent = rig.claimed(body="The whole launch")
    id = rig.claimed(body="Add search", parent=parent)
    rig.dev.queue.block(parent, on="children")
    check = rig.create("qa", "Check search", after=[id])
    rig.create("qa", "Release it", after=[check])
    rig.dev.queue.block(rig.claimed(body="Write the docs"), on=id)
    ask(rig, "Any word?", id, evidence_ref="https://example.com/pr/1")
    rig.advance("5m")
    page = person.page()
    in_order(page.words, "dev@shop asks you", "5m ago", "Any word?", "Add search", "Holds up")
    for waiter in ("Check search", "Write the docs", "The whole launch", "and 1 more"):
        assert waiter in page.words
    assert 'href="https://example.com/pr/1"' in page.html


def test_evidence_that_names_an_artifact_opens_its_latest_version(rig, person):
    id = rig.claimed()
    for content in (b"A draft", b"The findings"):
        rig.dev.artifact.put(id, name="notes.md", content=content)
    ask(rig, id=id, evidence_ref="notes.md")
    path = person.page().html.partition(f"rows/{id}/artifacts/")[2].partition('"')[0]
    assert person.page(f"rows/{id}/artifacts/{path}").body == b"The findings"


def test_the_count_is_what_needs_this_person_in_any_rig(rig):
    rig.human.seat.add(["ana@depot", "bo@shop"], human=True)
    ask(rig, "For anyone")
    ask(rig, "For Ana", on="ana@depot")
    ask(rig, "For Bo", on="bo@shop")
    rig.create("ana@depot", "Sign the form\n\nIt is on your desk.")
    ana = visitor(rig.client("ana@depot"))
    page = ana.page()
    assert page.title == "(3) Needs you · rigd" and ana.page("flow").title == "(3) Flow · rigd"
    in_order(page.words, "For anyone", "For Ana", "on your desk", "other people", "For Bo")


def test_news_is_cleared_without_touching_what_asks_for_action(rig, person):
    id = person.do("queue.create", destination="dev", body="Tidy up")["item"]["id"]
    rig.dev.queue.complete(id)
    ask(rig)
    page = person.page()
    in_order(page.words, "News 1", "Tidy up")
    ids = page.html.partition('name="ids" value="')[2].partition('"')[0]
    person.do("notice.ack", ids=ids)
    assert "News" not in person.page().words
    assert [notice.kind for notice in rig.human.notice.list().items] == ["question"]


def test_a_failure_is_stuck_until_it_is_acknowledged(rig, person):
    id = rig.claimed(body="Upgrade it")
    rig.dev.queue.fail(id, error="It broke")
    in_order(person.page().words, "Stuck 1", "Upgrade it", "failed", "It broke", "Acknowledge")
    person.do("notice.ack", ids=id)
    assert "Nothing needs you" in person.page().words


@pytest.mark.parametrize("remedy", [{"force": "true"}, {}], ids=["release", "cancel"])
def test_a_remedy_from_a_stale_page_spares_a_new_claim(rig, person, remedy):
    id = rig.claimed()
    rig.dev.queue.unclaim(id)
    rig.dev.queue.claim(id)
    operation = "queue.unclaim" if remedy else "queue.cancel"
    assert person.post(f"do/{operation}", {"id": id, "attempt": 1} | remedy).code == "claim_lost"
    assert rig.item(id).state == "in-progress"


def test_a_bad_form_gets_a_clear_error(rig, person):
    id = ask(rig)
    for form, cause in (
        ({"id": id, "decision": " "}, "decision is empty"),
        ({"id": id}, "decision"),
        ({"id": id, "decision": "Yes", "colour": "red"}, "no field 'colour'"),
        ({"id": id, "decision": b"\xff"}, "not UTF-8"),
        ({"id": id, "decision": "x" * 70_000}, "64 KiB"),
    ):
        reply = person.post("do/queue.resolve", form)
        assert reply.status in (400, 413) and cause in reply.html
    assert rig.item(id).state == "blocked"


def test_work_is_laid_out_by_seat_and_state_with_pickup_and_deadlines(rig, person):
    rig.claimed(body="Late one", tier="fast")
    rig.advance("40m")
    rig.create("qa", "Waiting one", tags=["cart"])
    ask(rig, "Parked one")
    rig.dev.queue.complete(rig.claimed(body="Finished one"))
    in_order(
        person.page("work").words,
        *("dev@shop", "Late one", "past its deadline", "10m late", "Parked one", "waits on human"),
        *("qa@shop", "Waiting one", "nobody has been reached"),
    )
    for query, found in (
        ("search=LATE", "Late one"),
        ("tag=cart", "Waiting one"),
        ("seat=qa", "Waiting one"),
        ("state=blocked", "Parked one"),
        ("state=closed&search=one", "Finished one"),
    ):
        words = person.page(f"work?{query}").words
        assert found in words and words.count(" one") == 1, query
    assert "did you mean qa@shop" in person.page("work?seat=qaa").words


def test_a_long_backlog_does_not_hide_the_other_seats(rig, person, monkeypatch):
    monkeypatch.setattr(work, "AT_ONCE", 5)
    monkeypatch.setattr(work, "LISTED", 5)
    for number in range(8):
        rig.create(body=f"Backlog {number}")
    rig.create("qa", "Behind the backlog")
    in_order(person.page("work").words, "Backlog 2", "5 more", "Behind the backlog")
    first = person.page("work?seat=dev&state=pending")
    cursor = first.html.partition("cursor=")[2].partition('"')[0]
    assert "Backlog 5" not in first.words
    assert "Backlog 5" in person.page(f"work?seat=dev&state=pending&cursor={cursor}").words


def test_a_row_shows_its_body_relatives_attempts_and_timeline(rig, person):
    parent, needed = rig.create("lead", "The parent"), rig.claimed(body="The dependency")
    rig.dev.queue.complete(needed)
    first = rig.create("qa", "First stage", parent=parent)
    id = rig.qa.queue.handoff(first, to="dev", body="Second stage\n\n- a *point*").created.id
    rig.create("qa", "The child", parent=id)
    dependent = rig.create("qa", "The dependent", after=[id, needed])
    rig.dev.queue.claim(id)
    rig.dev.queue.fail(id, error="It broke", retry=True)
    person.do("queue.update", id=id, note="Try **again**")
    page = person.page(f"rows/{id[-8:]}")
    assert "<li>a <em>point</em></li>" in page.html and "<strong>again</strong>" in page.html
    for relative in ("continues First", "part of The parent", "child The child", "by The depend"):
        assert relative in page.words
    in_order(page.words, "Attempts 1", "dev@shop failed", "Timeline", "claimed", "added a note")
    assert "needs The dependency" in person.page(f"rows/{dependent}").words
    assert "went on as Second stage" in person.page(f"rows/{first}").words
    assert person.get("rows/00000000").status == 404


def test_a_long_timeline_opens_at_its_end(rig, person, monkeypatch):
    monkeypatch.setattr(row, "ENTRIES", 3)
    id = rig.create()
    for number in range(7):
        rig.dev.queue.update(id, note=f"Remark {number}")
    latest = person.page(f"rows/{id}")
    before = latest.html.partition("?before=")[2].partition("#")[0]
    earlier = person.page(f"rows/{id}?before={before}")
    for page, numbers in ((latest, [4, 5, 6]), (earlier, [1, 2, 3])):
        assert [n for n in range(7) if f"Remark {n}" in page.words] == numbers


def test_an_artifact_is_served_as_text_a_bitmap_or_a_download(rig, person):
    id = rig.claimed()
    for name, content, kind in (
        ("page.html", b"<script>1</script>", "text/plain; charset=utf-8"),
        ("drawing.svg", b"<svg onload='1'/>", "text/plain; charset=utf-8"),
        ("schöne.PNG", b"\x89PNG\0", "image/png"),
        ("core", b"\0" * 3_000_000, "application/octet-stream"),
        ("empty", b"", "text/plain; charset=utf-8"),
    ):
        digest = rig.dev.artifact.put(id, name=name, content=content).artifact.digest
        html = person.page(f"rows/{id}").html
        path = f"rows/{id}/artifacts/{digest}/" + html.partition(f"{digest}/")[2].partition('"')[0]
        reply, saved = person.page(path), person.page(f"{path}?download=1")
        assert (reply.body, reply.headers["Content-Type"]) == (content, kind)
        assert "sandbox" in reply.headers["Content-Security-Policy"]
        assert saved.headers["Content-Disposition"].startswith("attachment;")
    assert person.get(f"rows/{rig.create()}/artifacts/{digest}/empty").status == 404


def test_a_pool_shows_progress_and_spend_and_can_be_paused(rig, person):
    rig.lead.pool.init("chores", items=list("abcd"), max_usd=5)
    id = rig.dev.queue.claim(next=True, from_="chores").item.id
    rig.dev.pool.budget_add(item=id, usd="1.25")
    rig.dev.queue.complete(id)
    in_order(person.page("pools").words, "chores@shop", "1 of 4 done", "3 pending", "$1.25 of $5")
    person.do("pool.pause", name="chores@shop")
    assert rig.dev.queue.claim(next=True, from_="chores").reason == "paused"
    in_order(person.page("pools").words, "paused", "Resume")
    rig.advance("5h")
    page = person.page()
    assert "The pool chores@shop" in page.words and page.title.startswith("(1)")
    person.do("pool.resume", name="chores@shop")
    person.do("pool.set", name="chores@shop", max_usd="7.50")
    pool = rig.lead.pool.status("chores").pool
    assert (pool.paused, pool.max_usd) == (False, 7.5)


def test_the_stream_is_newest_first_and_can_be_added_to_and_archived(rig, person):
    old = rig.dev.stream.emit(body="Older remark", hint_tags=["ci"]).item.id
    person.do("stream.emit", body="Newer remark")
    in_order(person.page("stream").words, "human@host", "Newer remark", "dev@shop", "Older remark")
    assert "Newer" not in person.page("stream?tag=ci").words
    person.do("stream.archive", id=old)
    assert "Older remark" not in person.page("stream").words
    assert "Older remark" in person.page("stream?show=all").words


def test_the_plots_count_what_closed_and_how_long_it_waited(rig, person):
    ids = [rig.create() for _ in range(4)]
    for id in ids:
        rig.advance("2m")
        rig.dev.queue.claim(id)
    rig.dev.queue.complete(ids[0])
    rig.dev.queue.complete(ids[1])
    rig.dev.queue.update(ids[1], note="A note on a closed row is not another closing")
    rig.advance("1h")
    rig.dev.queue.fail(ids[2])
    rig.dev.queue.handoff(ids[3], to="qa")
    assert [each["waited_ms"] for each in rig.view("flow")] == [480_000, 360_000, 240_000, 120_000]
    in_order(
        person.page("flow").words,
        *("Succeeded2", "Passed on1", "Unsuccessful1", "Median wait5m"),
        *("2 succeeded, 0 passed on, 0 unsuccessful", "0 succeeded, 1 passed on, 1 unsuccessful"),
        *("median 3m, longest 4m", "median 7m, longest 8m"),
    )


def test_every_built_in_view_has_a_page(rig, person):
    id = ask(rig, "Ship it?")
    listing = person.page("views").html
    for view in rig.human.view.list().items:
        assert f"/views/{view.name}" in listing
        assert view.description in person.page(f"views/{view.name}").words
    assert f"/rows/{id}" in person.page("views/held").html
    assert person.get("views/nothing").status == 404


@pytest.mark.parametrize("engine", [""], ids=["sqlite"])  # PostgreSQL would need a login first
def test_a_custom_view_has_a_page_with_its_parameters(rig, person):
    rig.create("qa", "For the tester")
    sql = "SELECT id, summary, 'soon' AS due_at FROM items WHERE destination = :who"
    rig.dev.view.register(name="theirs", definition=f"-- Rows of a seat\n{sql}")
    in_order(person.page("views").words, "Your own", "theirs", "Rows of a seat", "by dev@shop")
    in_order(person.page("views/theirs").words, "who", "Run", "who")  # the field, then the error
    assert "For the tester" in person.page("views/theirs?:who=qa@shop").words


def test_a_mistyped_address_is_refused_and_breaks_nothing(rig, person):
    id = rig.create()
    for value in ("%00", "%ff", "-1", "9" * 30, "%C2%B2", "x" * 2000):
        paths = [f"rows/{value}", f"views/{value}", f"rows/{id}/artifacts/{value}/{value}"]
        paths += [
            f"{page}{field}={value}"
            for page, names in (
                ("work?", ["search", "seat", "tag", "rig", "state"]),
                ("work?state=closed&", ["cursor"]),
                ("stream?", ["tag", "rig", "cursor"]),
                ("pools?", ["rig", "cursor"]),
                ("views/held?", ["rig", "limit", ":x"]),
                (f"rows/{id}?", ["before"]),
                (f"rows/{id}/outcome?", ["asked_at"]),
            )
            for field in names
        ]
        for path in paths:
            assert person.get(path).status in (200, 400, 404, 413), path


def test_redacted_text_is_gone_from_every_page(rig, person):
    id = rig.claimed(body="The secret\n\nMore secret", tags=["secret"], data={"secret": 1})
    rig.dev.artifact.put(id, name="notes.md", content=b"secret")
    ask(rig, "Is it secret?", id, option=["Keep it secret"])
    rig.human.queue.cancel(id, reason="It was secret")
    assert "secret" in person.page(f"rows/{id}").words
    rig.human.audit.redact(id)
    for path in (*PAGES, f"rows/{id}", f"rows/{id}/outcome", "views/activity"):
        assert "secret" not in person.page(path).html, path
