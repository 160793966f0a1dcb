"""Real Chromium, from PATH."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.board import visitor

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture
def person(rig):
    return visitor(rig.human)


@pytest.fixture(scope="module")  # no wider: while it lasts, this thread has a running event loop
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=30_000)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("chromium"))}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET, env=environment)
        yield browser
        browser.close()


@pytest.fixture
def browse(browser, rig):
    """Opens the board in a browser profile of its own. A script error fails the test."""
    profiles, faults = [], []

    def note_refusal(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def browse(seat="human@host", path="", **options):
        profiles.append(browser.new_context(**options))
        page = profiles[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", note_refusal)
        page.goto(rig.client(seat).board.open().board.url)
        page.wait_for_url(lambda url: "/enter" not in url)
        page.base = page.url
        if path:
            page.goto(page.base + path)
        return page

    yield browse
    for profile in profiles:
        profile.close()
    assert faults == []
