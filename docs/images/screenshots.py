"""Photographs the demo's site for the README and the manual. `make screenshots` runs it."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import qverdict
from qverdict.demo import run_demo

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    demo = run_demo(Path(scratch, "demo"), print)
    draft, shared = qverdict.open_workspace(demo.workspace).runs(limit=2)
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    for name, path, height, scheme in (
        ("comparison", f"compare/{shared.id}-{draft.id}.html", 1380, "light"),
        ("run", f"runs/{draft.id}.html", 1480, "light"),
        ("runs", "runs.html", 1200, "dark"),
    ):
        page = browser.new_page(viewport={"width": 1400, "height": height}, color_scheme=scheme)
        page.goto((Path(demo.index).parent / path).as_uri(), wait_until="networkidle")
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            Path(__file__).with_name(f"{name}.png"), optimize=True
        )
