"""The board in real Chromium."""

import random
import re
from functools import partial

import pytest
from playwright.sync_api import expect

from rigctl.api.item import PRIORITIES
from rigd.board.switch import Switch
from rigd.store.hub import EVENTS
from tests.support.board import ask
from tests.support.rig import until

pytestmark = pytest.mark.parametrize("engine", [""], ids=["sqlite"])  # the engine is not at stake


def card(page, question):
    return page.locator(".question", has_text=question)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def without_live_updates(page):
    page.route("**/live", lambda route: route.abort())
    page.reload(wait_until="networkidle")


def test_a_question_appears_a_click_resolves_it_and_the_agent_hears(rig, browse):
    page = browse()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    page.evaluate("window.neverReloaded = true")
    id = ask(rig, "Which database?", option=["SQLite", "PostgreSQL"])
    rig.read_notices("dev@shop")
    agent = rig.spawn("wait", "--timeout", "60s", env={"RIG_SEAT": "dev@shop"})

    expect(page).to_have_title("(1) Needs you · rigd")
    button(card(page, "Which database?"), "PostgreSQL").click()

    assert "human@host decided: PostgreSQL" in agent.communicate()[0]
    assert (rig.item(id).state, rig.item(id).decision) == ("in-progress", "PostgreSQL")
    expect(page.locator(".outcome")).to_contain_text("You decided: PostgreSQL")
    expect(page).to_have_title("Needs you · rigd")
    assert page.evaluate("window.neverReloaded")


def test_of_two_people_who_answer_at_once_one_wins_and_the_other_sees_the_answer(rig, browse):
    rig.human.seat.add(["ana@shop", "bo@shop"], human=True)
    id, held = ask(rig), []
    pages = {"Yes": browse("ana@shop"), "No": browse("bo@shop")}
    for choice, page in pages.items():  # both click before either request is let through
        page.route("**/do/*", lambda route: held.append(route))
        button(page, choice).click()
    while len(held) < 2:
        page.wait_for_timeout(10)
    for route in held:
        route.continue_()

    decision = until(lambda: rig.item(id).decision)
    winner, loser = ("ana@shop", "No") if decision == "Yes" else ("bo@shop", "Yes")
    expect(pages[decision].locator(".outcome")).to_contain_text(f"You decided: {decision}")
    expect(pages[loser].locator(".outcome")).to_contain_text(f"{winner} decided: {decision}")
    assert rig.history(id).count("resolved") == 1


def test_a_click_on_a_stale_card_does_not_answer_the_next_question(rig, browse):
    id = ask(rig, "Run the tests?")
    page = browse()
    without_live_updates(page)
    rig.human.queue.resolve(id, decision="No")
    rig.advance("1s")
    ask(rig, "Drop the table?", id)
    button(card(page, "Run the tests?"), "Yes").click()
    expect(card(page, "Run the tests?")).to_contain_text("decided: No")
    expect(button(card(page, "Drop the table?"), "Yes")).to_be_visible()
    assert rig.item(id).state == "blocked"


def test_updates_never_wipe_a_half_typed_answer(rig, browse):
    first = ask(rig, "First?")
    rig.advance("1s")
    second = ask(rig, "Second?")
    page = browse()
    field = card(page, "Second?").get_by_label("Your decision")
    field.press_sequentially("Only if")
    place = field.bounding_box()

    rig.human.queue.resolve(first, decision="No")
    rig.advance("1s")
    ask(rig, "Third?")
    expect(card(page, "Third?")).to_be_visible()
    expect(card(page, "First?")).to_contain_text("decided: No")
    page.keyboard.type(" it is safe")  # so it still has the focus
    expect(field).to_have_value("Only if it is safe")
    assert field.bounding_box() == place

    page.reload()
    expect(field).to_have_value("Only if it is safe")
    rig.human.queue.cancel(second, reason="Not needed")
    expect(card(page, "Second?")).to_contain_text("closed it as canceled: Not needed")
    expect(field).to_be_visible()
    expect(field).to_have_value("Only if it is safe")
    button(card(page, "Second?"), "Dismiss").click()
    expect(card(page, "Second?")).to_have_count(0)


SAME_AS_FRESH = """async () => {
  const html = await (await fetch(location.href)).text();
  return new DOMParser().parseFromString(html, "text/html").querySelector("main")
    .isEqualNode(document.querySelector("main"));
}"""


def test_a_page_that_has_been_updated_is_the_same_as_a_fresh_one(rig, browse):
    parent = rig.claimed(body="The parent")
    pages = [browse(path=path) for path in ("work", f"rows/{parent}", "views/pickup")]
    chance, ids = random.Random(3), []
    for number in range(5):
        for _ in range(3):
            priority, seat = chance.choice(PRIORITIES), chance.choice(("dev", "qa"))
            ids.append(rig.create(seat, f"Child {number}", parent=parent, priority=priority))
        rig.dev.queue.claim(next=True)
        rig.lead.queue.cancel(ids.pop(chance.randrange(len(ids))))
        rig.dev.queue.update(parent, note=f"Round *{number}*")
        rig.advance("1m")
        rig.human.queue.update(parent, note="Seen")
        for page in pages:
            until(partial(page.evaluate, SAME_AS_FRESH))


def test_it_reconnects_and_catches_up(rig, browse):
    ask(rig, "First?")
    page = browse()
    page.get_by_label("Your decision").fill("Half an ans")
    until(lambda: rig.listeners(EVENTS))
    page.context.set_offline(True)
    rig.on_loop(_drop_connections(rig))
    expect(page.locator("#link")).to_have_text("Offline")
    ask(rig, "Second?")
    page.context.set_offline(False)
    expect(card(page, "Second?")).to_be_visible()
    expect(page.locator("#link")).to_have_text("Live")
    expect(card(page, "First?").get_by_label("Your decision")).to_have_value("Half an ans")


async def _drop_connections(rig):
    site = await rig.service.part(Switch).turn_on()
    for connection in site._runner.server.connections:
        connection.force_close()


def test_an_answer_whose_reply_was_lost_can_be_sent_again(rig, browse):
    id = rig.claimed()
    page = browse(path=f"rows/{id}")
    page.route("**/do/*", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("A note").fill("Said once")
    button(page, "Add note").click()
    expect(page.locator("#toast")).to_contain_text("safe to try again")
    button(page, "Add note").click()
    expect(page.get_by_label("A note")).to_have_value("")
    assert rig.history(id).count("note") == 1


def test_many_tabs_stay_live_on_one_connection(rig, browse):
    first = browse()
    tabs = [first.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(first.base + "views")
    first.close()
    ask(rig)
    for tab in tabs:
        expect(tab).to_have_title("(1) Views · rigd")


def test_the_keyboard_alone_is_enough(rig, browse):
    first = ask(rig, "First?")
    rig.advance("1s")
    second = ask(rig, "Second?")
    page = browse()
    page.keyboard.type("1jj")  # with no question in focus, a digit answers nothing
    page.keyboard.type("rWait\nfor j and k")
    page.keyboard.press("Control+Enter")
    expect(card(page, "Second?").locator(".outcome")).to_be_visible()
    assert (rig.item(first).decision, rig.item(second).decision) == (None, "Wait\nfor j and k")
    page.keyboard.type("k2")
    expect(card(page, "First?")).to_contain_text("You decided: No")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/rows/{first}")
    page.keyboard.type("gw")
    page.wait_for_url("**/work")
    page.keyboard.type("/nothing like it\n")
    expect(page.get_by_text("No rows match")).to_be_visible()


def test_a_row_is_created_and_a_misspelt_seat_loses_nothing(rig, browse):
    page = browse(path="work")
    button(page, "New row").click()
    form = page.locator("#create")
    form.get_by_label("For", exact=True).fill("deb")
    form.get_by_label("What is to be done").fill("Fix the cart\n\nIt **rounds** wrongly.")
    form.get_by_label("Priority").select_option("urgent")
    form.get_by_label("Tags").fill("cart, money")
    button(form, "Create").click()
    expect(form).to_contain_text("did you mean dev@shop")
    form.get_by_label("For", exact=True).fill("dev")
    button(form, "Create").click()
    expect(page.locator("#body strong")).to_have_text("rounds")
    item = rig.item(page.url.rpartition("/")[2])
    assert (item.source, item.destination, item.priority) == ("human@host", "dev@shop", "urgent")
    assert (item.body, item.tags) == ("Fix the cart\n\nIt **rounds** wrongly.", ["cart", "money"])


def test_stuck_work_is_rerouted_released_canceled_and_requeued(rig, browse):
    remedies = {"Reroute": "pending", "Release": "pending", "Cancel": "canceled"}
    ids = {name: rig.claimed(body=f"Row to {name.lower()}") for name in (*remedies, "Requeue")}
    rig.dev.queue.fail(ids["Requeue"])
    rig.advance("20m")
    page = browse()
    expect(page).to_have_title("(4) Needs you · rigd")
    for name, id in ids.items():
        button(page.locator(f"#stuck-{id}"), name).click()
        dialog = page.locator("dialog[open]")
        expect(dialog).to_contain_text(f"Row to {name.lower()}")
        if name == "Reroute":
            dialog.get_by_label("To", exact=True).fill("qa@shop")
        dialog.locator(".primary").click()
        expect(page.locator(f"#stuck-{id}")).to_have_count(0)
    assert {name: rig.item(ids[name]).state for name in remedies} == remedies
    assert rig.item(ids["Reroute"]).destination == "qa@shop"
    assert rig.item(ids["Requeue"]).successor


def test_the_theme_follows_the_system_until_it_is_switched(browse):
    page = browse(color_scheme="dark")
    dark, light = re.compile(r"rgb\(\d\d,"), re.compile(r"rgb\(2\d\d,")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.locator("#theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_the_cookie_goes_neither_to_scripts_nor_to_other_ports(browse):
    page = browse()
    assert page.evaluate("document.cookie") == ""
    assert len(page.context.cookies(page.base)) == 1
    assert page.context.cookies("http://127.0.0.1:3000/") == []
    button(page, "Sign out").click()
    expect(page.get_by_text("You are not signed in")).to_be_visible()
    assert page.context.cookies() == []
