"""Draws SVG, PDF and Plotly figures as PNG. Nothing is loaded from the network or from other files."""

from qverdict.drawing.extra import MissingExtra
from qverdict.drawing.plotly_files import NotAFigure, PlotlyCall, plotly_calls
from qverdict.drawing.saved_figures import DRAWN_SUFFIXES, draw_file, draw_plotly, needs_drawing

__all__ = [
    "DRAWN_SUFFIXES",
    "MissingExtra",
    "NotAFigure",
    "PlotlyCall",
    "draw_file",
    "draw_plotly",
    "needs_drawing",
    "plotly_calls",
]
