"""Photographs the demo's site for the README and the manual. `make screenshots` runs it, after `make demo`."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

# The morning after the sample's last night.
MORNING = datetime(2026, 12, 19, 8, tzinfo=UTC)

site = Path(sys.argv[1]).resolve()
as_of = {"SOURCE_DATE_EPOCH": str(int(MORNING.timestamp()))}
subprocess.run([sys.executable, "-m", "qverdict", "site", "build"], cwd=site.parent, env=os.environ | as_of, check=True)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    for name, path, height, scheme in (
        ("chip", "index.html", 818, "light"),
        ("draft", next(site.glob("knowledge/draft-*.html")), 1280, "light"),
        ("run", "runs/ba5c9fc34c2f.html", 900, "light"),
        ("label", next(site.glob("label/CheckT1-*.html")), 900, "dark"),
    ):
        page = browser.new_page(viewport={"width": 1400, "height": height}, color_scheme=scheme)
        page.clock.set_fixed_time(MORNING)
        page.goto((site / path).as_uri(), wait_until="networkidle")
        page.screenshot(path=Path(__file__).with_name(f"{name}.png"))
