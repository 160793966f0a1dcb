"""Users' text stays text, in real Chromium, even with the content security policy switched off."""

import pytest
from playwright.sync_api import expect

from rigd.board.site.markup import markdown
from tests.support.board import ask

sqlite_only = pytest.mark.parametrize("engine", [""], ids=["sqlite"])
MARKUP = "\"'></textarea></title><img src=x class=planted onerror=window.ran=1>"
SCRIPT = "javascript:window.ran=1"
PROSE = (
    f"{MARKUP}\n\n<script>window.ran=1</script>\n\n[a]({SCRIPT}) ![b](https://example.com/b.png)"
)
PLANTED = ".planted, main script, main img, [onerror], [href^='javascript' i]"


def plant(rig):
    """Markup in every field that a user writes. Returns the paths of the pages that show it."""
    texts = {"body": PROSE, "summary": MARKUP, "tags": [MARKUP], "data": {MARKUP: MARKUP}}
    worker = rig.client("dev@shop", MARKUP)
    failed = worker.queue.claim(rig.create(**texts, evidence_ref=MARKUP)).item.id
    worker.queue.fail(failed, error=MARKUP, note=PROSE)
    asking = rig.claimed(**texts, parent=rig.create(**texts))
    rig.create(**texts, after=[asking])
    ask(rig, MARKUP, asking, evidence_ref=SCRIPT, option=[MARKUP], continuation=MARKUP)
    rig.create("human", **texts, evidence_ref=f"https://example.com/{MARKUP.replace(' ', '/')}")
    rig.dev.queue.block(rig.claimed(**texts), on=f"external:{MARKUP}", wake_after="1d")
    rig.dev.queue.complete(
        rig.human.queue.create(destination="dev", **texts).item.id, result=MARKUP
    )
    rig.lead.pool.init("chores", items=[MARKUP], prompt=MARKUP)
    rig.lead.pool.pause("chores", reason=MARKUP)
    rig.dev.stream.emit(body=PROSE, hint_tags=[MARKUP])
    sql = f'-- {MARKUP}\nSELECT id, summary AS "<img class=planted>", body AS state FROM items'
    rig.dev.view.register(name="mine", definition=sql)
    rig.advance("20m")
    return [
        *("", "work", f"work?search={MARKUP}", f"work?seat={MARKUP}", "work?state=closed"),
        *(
            f"rows/{failed}",
            f"rows/{asking}",
            "pools",
            "stream",
            "views",
            "views/mine",
            "views/held",
        ),
    ]


@sqlite_only
def test_markup_in_any_user_text_and_a_javascript_link_stay_inert(rig, browse):
    paths = plant(rig)
    page = browse(bypass_csp=True)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    for path in paths:
        assert page.goto(page.base + path).ok
        assert "<img src=x" in page.locator("main").inner_text(), path
        assert page.locator(PLANTED).count() == 0 and not page.evaluate("window.ran"), path

    page.goto(page.base)
    page.get_by_text(SCRIPT, exact=True).click()
    page.get_by_role("button", name="Requeue").click()
    expect(page.locator("dialog[open]")).to_contain_text(MARKUP)
    page.keyboard.press("Escape")
    page.locator(".options button").click()
    expect(page.locator(".outcome")).to_contain_text(f"You decided: {MARKUP}")
    assert page.locator(PLANTED).count() == 0 and not page.evaluate("window.ran")
    ours = page.base.rsplit("/", 2)[0]
    assert [url for url in fetched if not url.startswith(f"{ours}/")] == []


@sqlite_only
def test_an_html_artifact_stays_inert_and_can_be_judged(rig, browse):
    html = "<h1 class=planted>Hi</h1><script>window.ran=1</script>"
    id = rig.claimed(require=["report.html,verdict=human"])
    rig.dev.artifact.put(id, name="report.html", content=html.encode())
    page = browse(bypass_csp=True)
    expect(page).to_have_title("(1) Needs you · rigd")
    page.get_by_role("link", name="Review").click()
    with page.expect_popup() as opened:
        page.locator("#requirements").get_by_role("link", name="report.html").click()
    expect(opened.value.locator("body")).to_have_text(html)
    assert opened.value.locator(PLANTED).count() == 0 and not opened.value.evaluate("window.ran")

    page.locator("#requirements").get_by_role("button", name="Pass").click()
    page.locator("dialog[open] .primary").click()
    expect(page.locator("#requirements .pill")).to_have_text("met")
    assert rig.dev.queue.complete(id).item.state == "done"


@sqlite_only
def test_no_page_is_wider_than_a_phone(rig, browse):
    paths = plant(rig)
    ask(rig, "word" * 200, evidence_ref="path/" * 150, option=["long" * 100])
    page = browse(viewport={"width": 360, "height": 700})
    for path in (*paths, "flow"):
        page.goto(page.base + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


@pytest.mark.parametrize(
    "target",
    [
        *(
            SCRIPT,
            "JaVaScRiPt:1",
            "java&#115;cript:1",
            "data:text/html,x",
            "data:image/png;base64,A",
        ),
        *("file:///etc/passwd", "vscode://x", "/leave", "../work", "//example.com"),
    ],
)
def test_markdown_links_only_to_the_web(target):
    assert "<a" not in markdown(f"[a]({target}) ![b]({target}) <{target}> [c]\n\n[c]: {target}")
    assert 'rel="noopener noreferrer"' in markdown("[a](https://example.com)")


def test_markdown_has_no_inline_style_no_reordering_marks_and_a_bound_on_its_work():
    assert '<td class="right">' in markdown("| a |\n|--:|\n| 1 |")
    assert markdown("safe\u202eevil") == "<p>safe\\u202eevil</p>\n"
    assert markdown("[<" * 100_000) == f"<pre>{'[&lt;' * 100_000}</pre>"
