"""Reads the figures in Plotly's JSON and HTML files as data. A page is never run."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.json_size import check_value_count

PlotlyFigure = dict[str, Any]

_SCRIPT = re.compile(r"<!--.*?(?:-->|\Z)|<script\b[^<>]*+>(?P<code>.*?)(?:</script|\Z)", re.DOTALL | re.IGNORECASE)
_CALL = re.compile(r"""Plotly\.(?:newPlot|react|plot)\(\s*+(["'])(?P<id>[^"'\n]{0,200}+)\1\s*+,\s*+(?=[\[{]|\Z)""")
_NEXT_OBJECT = re.compile(r"\s*+,\s*+(?=\{|\Z)")
_DECODER = json.JSONDecoder()
_FEWER = "Plot fewer points, or save the figure as PNG."


class NotAFigure(Refusal):
    """A file with no figure in it, such as the settings that a lab saves beside its plots."""


@dataclass(frozen=True)
class PlotlyCall:
    """One figure of a page."""

    element_id: str
    offset: int  # in characters, from the start of the page
    figure: PlotlyFigure


def plotly_calls(html: str, name: str = "the page") -> list[PlotlyCall]:
    """Each `Plotly.newPlot` of a page's scripts whose arguments are written out as JSON, in the page's order."""
    scripts = [script.span("code") for script in _SCRIPT.finditer(html) if script["code"]]
    spans = [(call.start(), end) for start, end in scripts if (call := _CALL.search(html, start, end))]
    arguments = "".join(html[start:end] for start, end in spans).encode(errors="replace")
    check_value_count(arguments, limits.PLOTLY_VALUES, name, _FEWER)
    calls = []
    for position, end in spans:
        while call := _CALL.search(html, position, end):
            with _reading(name):
                data, position = _DECODER.raw_decode(html, call.end())
                figure = data if isinstance(data, dict) else {"data": data, "layout": {}}
                if figure is not data and (comma := _NEXT_OBJECT.match(html, position, end)):
                    figure["layout"], position = _DECODER.raw_decode(html, comma.end())
            calls.append(PlotlyCall(call["id"], call.start(), figure))
    return calls


def figures_in_html(data: bytes, name: str) -> list[PlotlyFigure]:
    if calls := plotly_calls(data.decode("utf-8", "replace"), name):
        return [call.figure for call in calls]
    raise NotAFigure(f"{name}: is HTML with no Plotly figure. Save the plot with fig.write_html, or as PNG.")


def figures_in_json(data: bytes, name: str) -> list[PlotlyFigure]:
    """The figure that `write_json` saves, or each of a list of them."""
    # Other JSON beside a lab's plots can be large, or not JSON at all.
    if re.search(rb'"data"\s*+:\s*+\[\s*+\{', data):
        check_value_count(data, limits.PLOTLY_VALUES, name, _FEWER)
        with _reading(name):
            document = json.loads(data)
        figures = document if isinstance(document, list) else [document]
        if all(map(_looks_like_a_figure, figures)):
            return figures
    raise NotAFigure(f"{name}: is not a Plotly figure with data. Save the plot with fig.write_json, or as PNG.")


def is_well_formed(figure: object) -> bool:
    return (
        isinstance(figure, dict)
        and isinstance(figure.get("data"), list | tuple)
        and all(isinstance(trace, dict) for trace in figure["data"])
        and isinstance(figure.get("layout") or {}, dict)
    )


def _looks_like_a_figure(figure: Any) -> bool:
    if not is_well_formed(figure) or not figure["data"]:
        return False
    return "layout" in figure or all("type" in trace and trace.keys() & {"x", "y", "z"} for trace in figure["data"])


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        line = f":{error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise Refusal(
            f"{name}{line}: a Plotly figure is cut short, or is not JSON in UTF-8. Save the plot again from Plotly."
        ) from error
