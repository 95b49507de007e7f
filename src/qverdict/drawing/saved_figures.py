"""Tells what kind of figure a file holds, and has each of its pages drawn."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import check_size
from qverdict.drawing.extra import require
from qverdict.drawing.painters import paint
from qverdict.drawing.plotly_files import (
    NotAFigure,
    PlotlyFigure,
    figures_in_html,
    figures_in_json,
    is_well_formed,
)

_KIND_OF_SUFFIX = {".svg": "svg", ".pdf": "pdf", ".json": "json", ".html": "html", ".htm": "html"}
DRAWN_SUFFIXES = tuple(_KIND_OF_SUFFIX)
_SIGNATURES = {
    "pdf": rb"%PDF",
    "svg": rb"(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+<(?:!DOCTYPE svg|svg)",
    "html": rb"<",
    "json": rb"[\[{]",
}


def needs_drawing(data: bytes, name: str) -> bool:
    return _kind(data, name) is not None


def draw_file(data: bytes, name: str) -> list[bytes]:
    """One PNG for each figure or page of an SVG, a PDF, or Plotly's JSON or HTML. A PNG may be transparent."""
    check_size(len(data), name, limits.FIGURE_BYTES)
    match _kind(data, name):
        case "svg":
            require(name, "resvg_py", "matplotlib")
            return paint("svg", data, name)
        case "pdf":
            require(name, "pypdfium2")
            return paint("pdf", data, name)
        case "json":
            figures = figures_in_json(data, name)
        case "html":
            figures = figures_in_html(data, name)
        case _:
            raise NotAFigure(f"{name}: is not SVG, PDF, or Plotly's JSON or HTML. Export the plot as PNG.")
    if len(figures) > limits.FIGURES_PER_FILE:
        raise Refusal(f"{name}: has {len(figures):,} figures, over the limit of {limits.FIGURES_PER_FILE}. Split it.")
    return draw_plotly(figures, name)


def draw_plotly(figures: Sequence[PlotlyFigure], name: str = "Plotly") -> list[bytes]:
    """One PNG for each figure, which is a dict of `data` and `layout`. The browser stays open between calls."""
    drawn = []
    for number, figure in enumerate(figures, 1):
        shown_as = f"{name}, figure {number}" if len(figures) > 1 else name
        require(name, "plotly", "playwright")
        try:
            if not is_well_formed(figure):
                raise TypeError("`data` must be a list of traces, and `layout` an object")
            encoded = msgspec.json.encode({"data": figure["data"], "layout": figure.get("layout") or {}})
        except (TypeError, ValueError, RecursionError) as error:
            raise Refusal(f"{shown_as}: is not Plotly's JSON ({error}). Save the plot again from Plotly.") from error
        check_size(len(encoded), shown_as, limits.FIGURE_BYTES)
        drawn += paint("plotly", encoded, shown_as)
    return drawn


def _kind(data: bytes, name: str) -> str | None:
    """By the content, since bytes from a script have no name. The name decides only what starts oddly."""
    start = data[:2000].lstrip(b"\xef\xbb\xbf \t\r\n")
    by_content = next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)
    by_name = _KIND_OF_SUFFIX.get(PurePath(name).suffix.lower())
    return by_name if by_content is None or (by_content, by_name) == ("html", "svg") else by_content
