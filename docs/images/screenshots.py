"""Photographs the demo's site for the README and the manual. `make screenshots` runs it."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from qverdict.demo import run_demo

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    demo = run_demo(Path(scratch, "demo"), print)
    site = Path(demo.index).parent
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    for name, path, height, scheme in (
        ("chip", "index.html", 1000, "light"),
        ("draft", next(site.glob("knowledge/draft-*.html")), 1280, "light"),
        ("run", "runs/ba5c9fc34c2f.html", 1100, "light"),
        ("label", next(site.glob("label/CheckT1-*.html")), 900, "dark"),
    ):
        page = browser.new_page(viewport={"width": 1400, "height": height}, color_scheme=scheme)
        page.goto((site / path).as_uri(), wait_until="networkidle")
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            Path(__file__).with_name(f"{name}.png"), optimize=True
        )
