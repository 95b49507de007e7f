"""Cuts a figure of many qubits into their panels, where the chip's grid and the panels' own titles agree."""

import io
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from qverdict.drawing.extra import folder_of

_Span = tuple[int, int]
_Box = tuple[int, int, int, int]

_MOST_PIXELS = 40_000_000
_PAPER, _TEXT = 245, 170  # levels of 255, above which a pixel is paper, and below which it is solid ink
_LEAST_AXES = 45  # pixels; any line of text is lower
_MARGIN = 5
# The second is what xarray writes where the node gives no title, and the third is how newer nodes mark a failed fit.
_TITLES = ("{}", "qubit = {}", "{}  (FAILED)")
_LEAST_LIKENESS = 0.8


def panels_of(data: bytes, places: Mapping[str, tuple[int, int]]) -> dict[str, bytes] | None:
    """Each qubit's panel as PNG, given its column and row, which count from the bottom left. None if in any doubt."""
    with Image.open(io.BytesIO(data)) as opened:
        if not _font() or opened.width * opened.height > _MOST_PIXELS or len({*places.values()}) < len(places):
            return None
        image = Image.alpha_composite(Image.new("RGBA", opened.size, "white"), opened.convert("RGBA")).convert("RGB")
    grey = image.convert("L")
    if not (boxes := _boxes(grey, places)):
        return None
    panels = {}
    for name, box in boxes.items():
        image.crop(box).save(encoded := io.BytesIO(), "PNG", compress_level=3)
        panels[name] = encoded.getvalue()
    return panels


def _boxes(grey: Image.Image, places: Mapping[str, tuple[int, int]]) -> dict[str, _Box] | None:
    ink = np.asarray(grey) < _PAPER
    columns = sorted({column for column, _ in places.values()})
    rows = sorted({row for _, row in places.values()}, reverse=True)
    down = _axes(ink.max(axis=1))
    if len(down) != len(rows):
        return None
    # An axis label can be as wide as small axes, so only what lies level with the axes counts.
    across = _axes(np.concatenate([ink[top:bottom] for top, bottom in down]).max(axis=0))
    if len(across) != len(columns):
        return None
    axes = {
        (column, row): (left, top, right, bottom)
        for column, (left, right) in zip(columns, across, strict=True)
        for row, (top, bottom) in zip(rows, down, strict=True)
    }
    used = [axes.pop(place) for place in places.values()]
    if any(ink[top:bottom, left:right].any() for left, top, right, bottom in axes.values()):
        return None
    boxes = {}
    for name, own in zip(places, used, strict=True):
        left, top, right, bottom = _with_labels(ink, own, used)
        # A panel that shares its neighbour's axis cannot be read alone.
        beside, below = ink[own[1] : own[3], left : own[0]].T[::-1], ink[own[3] : bottom, own[0] : own[2]]
        if not (_starts_with_tick_labels(beside) and _starts_with_tick_labels(below)):
            return None
        title_top = _top_of_title(grey, (left, top, right, own[1]), name, list(places))
        if title_top is None:
            return None
        boxes[name] = _with_margin(_with_end_ticks(ink, own, (left, title_top, right, bottom)), grey.size)
        if any(_overlap(boxes[name], other) for other in used if other != own):
            return None
    return boxes


def _with_labels(ink: NDArray[np.bool_], own: _Box, used: list[_Box]) -> _Box:
    """What belongs to these axes, and the room above them. Beside an empty place, labels pass the grid's lines."""
    left, top, right, bottom = own
    column = sorted((each[1], each[3]) for each in used if each[0] == left)
    row = sorted((each[0], each[2]) for each in used if each[1] == top)
    in_column, in_row = ink[:, left:right].max(axis=1), ink[top:bottom].max(axis=0)
    above, below = _cuts(in_column, column)[column.index((top, bottom))]
    above = max([above, *(each[3] for each in used if each[3] < top)])
    below = int(np.flatnonzero(in_column[:below])[-1]) + 1
    before, after = _cuts(in_row, row)[row.index((left, right))]
    level = before + np.flatnonzero(in_row[before:after])
    return int(level[0]), above, int(level[-1]) + 1, below


def _starts_with_tick_labels(band: NDArray[np.bool_]) -> bool:
    """Of rows that lead away from an axis. Its numbers lie apart or fill its length, and its name does neither."""
    if not (lines := _lines(band)):
        return False
    start, end = lines[0]
    words = _words(band[start:end].max(axis=0), gap=min(end - start, band.shape[1] // 12))
    return len(words) > 1 or words[0][1] - words[0][0] > 0.85 * band.shape[1]


def _with_end_ticks(ink: NDArray[np.bool_], own: _Box, box: _Box) -> _Box:
    """The first and last tick labels, above and below the axes, may hang over their ends."""
    left, top, right, bottom = box
    for band in (ink[top : own[1]], ink[own[3] : bottom]):
        for start, end in _words(band.max(axis=0), gap=_MARGIN):
            if start < own[2] and end > own[0]:
                left, right = min(left, start), max(right, end)
    return left, top, right, bottom


def _overlap(one: _Box, other: _Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _runs(marks: NDArray[np.bool_]) -> list[_Span]:
    return [match.span() for match in re.finditer(b"\x01+", marks.tobytes())]


def _axes(inked: NDArray[np.bool_]) -> list[_Span]:
    """Where the axes lie along one side. Tick labels of several rows run together, but are far shorter than axes."""
    runs = _runs(inked)
    least = max([_LEAST_AXES, *((end - start) * 0.7 for start, end in runs)])
    return [(start, end) for start, end in runs if end - start >= least]


def _cuts(inked: NDArray[np.bool_], axes: list[_Span]) -> list[_Span]:
    """Parts the axes in the widest gap between each two."""
    cuts = [0]
    for (_, after), (before, _) in pairwise(axes):
        start, end = max(_runs(~inked[after:before]), key=lambda gap: gap[1] - gap[0], default=(0, 0))
        cuts.append(after + (start + end) // 2)
    return list(pairwise([*cuts, len(inked)]))


def _with_margin(box: _Box, size: tuple[int, int]) -> _Box:
    (left, top, right, bottom), (width, height) = box, size
    return max(0, left - _MARGIN), max(0, top - _MARGIN), min(width, right + _MARGIN), min(height, bottom + _MARGIN)


def _top_of_title(grey: Image.Image, above: _Box, name: str, names: list[str]) -> int | None:
    """Where the line starts that reads as this name, better than as any other."""
    strip = grey.crop(above)
    if not strip.height:
        return None
    solid = np.asarray(strip) < _TEXT
    for top, bottom in _lines(solid):
        # A scale's factor, such as 1e-6, may stand to one side of the title.
        for left, right in _words(solid[top:bottom].max(axis=0), gap=2 * (bottom - top)):
            rows = np.flatnonzero(solid[top:bottom, left:right].max(axis=1))
            text = strip.crop((left, top + int(rows[0]), right, top + int(rows[-1]) + 1))
            for form in _TITLES:
                own = _likeness(text, form.format(name))
                others = (_likeness(text, form.format(other)) for other in names if other != name)
                if own >= _LEAST_LIKENESS and all(own > other for other in others):
                    return above[1] + top
    return None


def _lines(solid: NDArray[np.bool_]) -> list[_Span]:
    """An underscore hangs a little below its line."""
    return _words(solid.max(axis=1), gap=3)


def _words(inked: NDArray[np.bool_], gap: int) -> list[_Span]:
    words: list[_Span] = []
    for start, end in _runs(inked):
        words.append((words.pop()[0] if words and start - words[-1][1] < gap else start, end))
    return words


def _likeness(picture: Image.Image, text: str) -> float:
    """The correlation of a picture with this text in matplotlib's font."""
    written = _written(text)
    if not 0.85 < picture.width / picture.height / (written.width / written.height) < 1.18:
        return 0
    blur = ImageFilter.GaussianBlur(picture.height / 16)
    seen, meant = (
        np.asarray(each.filter(blur), dtype=float).ravel()
        for each in (picture, written.resize(picture.size, Image.Resampling.BOX))
    )
    return float(np.corrcoef(seen, meant)[0, 1]) if seen.std() and meant.std() else 0


@lru_cache(1024)
def _written(text: str) -> Image.Image:
    image = Image.new("L", (80 * len(text) + 40, 120))
    ImageDraw.Draw(image).text((20, 10), text, 255, _font())
    return image.crop(image.getbbox()).point(lambda level: 255 - level)


@cache
def _font() -> ImageFont.FreeTypeFont | None:
    if not find_spec("matplotlib"):
        return None
    # Debian's matplotlib leaves the font to the system.
    own = folder_of("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(own, 64, layout_engine=ImageFont.Layout.BASIC) if own.is_file() else None
