import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


# Not for the session: while Playwright is open, its thread can start no other event loop.
@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("QVERDICT_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("neither QVERDICT_CHROMIUM nor the PATH has Chromium")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu",
        "--disable-software-rasterizer",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page with storage of its own. Fails on any console error, and on any request that leaves this machine."""
    problems = []
    opened = browser.new_page()
    opened.on("console", lambda message: message.type == "error" and problems.append(message.text))
    opened.on("pageerror", problems.append)
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    opened.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield opened
    for context in browser.contexts:
        context.close()
    assert problems == []
