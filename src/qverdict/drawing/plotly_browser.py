"""Draws Plotly figures with plotly.js, in a browser of this machine that can reach no server and no file."""

import base64
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from qverdict.core import limits
from qverdict.drawing.extra import MissingExtra, folder_of, python_command
from qverdict.drawing.orders import Undrawable, scale_for

if TYPE_CHECKING:
    from playwright.sync_api import Browser, BrowserType, Page

_SETTING = "QVERDICT_CHROMIUM"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge")
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--enable-unsafe-swiftshader",  # WebGL with no graphics card
    f"--js-flags=--max-old-space-size={limits.DRAWING_BYTES // limits.MB}",
]
_PAGE = """<!doctype html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy"
content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:">
"""
_WIDTH, _HEIGHT = 900, 550


class _Layout(msgspec.Struct):
    width: Any = None
    height: Any = None


class _Sized(msgspec.Struct):
    layout: _Layout


class PlotlyBrowser:
    """An empty page with the plotly.js of the installed Plotly. A figure reaches it only as data."""

    def __init__(self, closing: ExitStack) -> None:
        from playwright.sync_api import sync_playwright

        self._browser = _launch(closing.enter_context(sync_playwright()).chromium)
        closing.callback(self._browser.close)
        self._page = self._new_page()

    def draw(self, figure: bytes) -> bytes:
        from playwright.sync_api import Error

        layout = msgspec.json.decode(figure, type=_Sized).layout
        width, height = _side(layout.width, _WIDTH), _side(layout.height, _HEIGHT)
        size = {"width": width, "height": height, "scale": scale_for(width, height)}
        try:
            drawn = self._page.evaluate("([json, size]) => drawFigure(json, size)", [figure.decode(), size])
        except Error as error:
            self._page.context.close()
            self._page = self._new_page()
            cause = error.message.partition("\n")[0].removeprefix("Page.evaluate: ")
            raise Undrawable(f"cannot be drawn ({cause[:200]}). Export the plot as PNG.") from error
        if "problem" in drawn:
            raise Undrawable(f"{drawn['problem']}. Export the plot as PNG.")
        return base64.b64decode(drawn["url"].partition(",")[2])

    def _new_page(self) -> "Page":
        context = self._browser.new_context(offline=True, locale="en-US", timezone_id="UTC", service_workers="block")
        page = context.new_page()
        page.set_content(_PAGE)
        for script in (folder_of("plotly") / "package_data/plotly.min.js", Path(__file__).with_name("draw_figure.js")):
            page.add_script_tag(content=script.read_text("utf-8"))
        return page


def _side(given: object, usual: int) -> float:
    """Plotly ignores a side of under 10."""
    return given if isinstance(given, int | float) and 10 <= given < 1e9 else usual


def _launch(chromium: "BrowserType") -> "Browser":
    from playwright.sync_api import Error

    places: list[dict[str, Any]]
    if chosen := os.environ.get(_SETTING):
        places = [{"executable_path": shutil.which(chosen) or chosen}]
    else:
        on_path = [{"executable_path": path} for path in map(shutil.which, _PROGRAMS) if path]
        # Then where installers put Chrome and Edge, and Playwright's own download.
        places = [*on_path, {"channel": "chrome"}, {"channel": "msedge"}, {}]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    causes = []
    for place in places:
        # Chromium has no sandbox for root, nor in most containers.
        for has_sandbox in (False,) if is_root else (True, False):
            try:
                return chromium.launch(args=_FLAGS, chromium_sandbox=has_sandbox, timeout=60_000, **place)
            except Error as error:
                if path := place.get("executable_path"):
                    causes.append(f"{path} did not start ({error.message.splitlines()[0].partition(': ')[2]})")
    if chosen:
        raise MissingExtra(f"{causes[-1]}. Set {_SETTING} to the path of Chrome, Chromium or Edge, or unset it.")
    raise MissingExtra(
        f"Drawing Plotly figures needs Chrome, Chromium or Edge, and {causes[-1] if causes else 'none was found'}. "
        f"Install one (on Debian: apt install chromium), set {_SETTING} to its path, or run: "
        + python_command("-m playwright install chromium")
    )
