"""What passes between qverdict and the process that draws, and the size at which a figure is drawn."""

import math
from typing import Literal

import msgspec

from qverdict.core import limits

DrawnKind = Literal["svg", "pdf", "plotly"]

_USUAL_SCALE = 1.5
_LEAST_SIDE = 1000
_MOST_SIDE = 16_000


class DrawingOrder(msgspec.Struct):
    """One file, or one Plotly figure, with the limits that it is drawn under."""

    kind: DrawnKind
    data: bytes
    seconds: float
    most_pages: int


class DrawnPages(msgspec.Struct):
    """A PNG for each page, or why there are none."""

    pages: list[bytes] = []
    problem: str = ""
    is_browser_missing: bool = False


class Undrawable(Exception):
    """Why a figure cannot be drawn, and the cure. The caller puts the file's name before it."""


def scale_for(width: float, height: float) -> float:
    """Pixels for each of a figure's own, which are 96 to the inch: enough to read its text, within the limit."""
    if not (0 < width < math.inf and 0 < height < math.inf):
        raise Undrawable("has no width or no height. Export the plot again.")
    wanted = max(_USUAL_SCALE, _LEAST_SIDE / max(width, height))
    return min(wanted, math.sqrt(limits.DRAWN_PIXELS / width / height), _MOST_SIDE / max(width, height))
