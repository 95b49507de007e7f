import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def page():
    """Fails on any console error, and on any request that leaves this machine."""
    chromium = os.environ.get("QVERDICT_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("neither QVERDICT_CHROMIUM nor the PATH has Chromium")
    problems = []
    with sync_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        opened = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        opened.on("console", lambda message: message.type == "error" and problems.append(message.text))
        opened.on("pageerror", problems.append)
        local = ("file:", "data:", "blob:", "http://127.0.0.1:")
        opened.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
        yield opened
    assert problems == []
