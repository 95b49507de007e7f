"""Whether two images are one plot, re-encoded or resized. Two measurements are not, however alike they look."""

import io
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageChops, ImageFilter

from qverdict.core.hashing import sha256_of_json
from qverdict.core.line_cache import LineCache
from qverdict.records.task_result import Figure

_MOST_PIXELS_ACROSS = 480
_BLUR_RADIUS, _BLUR_REACH = 1.0, 4
# In levels of 255. Compression spreads a faint error everywhere, where one moved point makes a strong one in one place.
_MOST_DIFFERENCE = 32

_Size = tuple[int, int]
_Resize = tuple[_Size, Image.Resampling]


class NearCopies:
    """Tells near-copies, and keeps each finding, since it means decoding both figures."""

    def __init__(self, read: Callable[[Figure], bytes], local_folder: Path) -> None:
        self._read = read
        self._compared = LineCache(local_folder / "near-copies-1.jsonl", bool)

    def are(self, one: Figure, other: Figure) -> bool:
        pair = sha256_of_json(sorted((one.sent, other.sent)))[:24]
        return bool(self._compared.get(pair, lambda: _is_near_copy(self._read(one), self._read(other))))


def _is_near_copy(one: bytes, other: bytes) -> bool:
    sizes = {image: _size_of(image) for image in (one, other)}
    if _look_alike(one, other, (min(sizes[one][0], sizes[other][0]), min(sizes[one][1], sizes[other][1]))):
        return True
    # A resize with little or no smoothing drops whole lines, so it is only matched by doing the same.
    return sizes[one] != sizes[other] and any(
        _look_alike(original, copy, sizes[copy], (sizes[copy], method))
        for method in (Image.Resampling.NEAREST, Image.Resampling.BOX)
        for original, copy in ((one, other), (other, one))
    )


def _size_of(data: bytes) -> _Size:
    with Image.open(io.BytesIO(data)) as image:
        return image.size


def _look_alike(first: bytes, second: bytes, shared: _Size, resize_of_first: _Resize | None = None) -> bool:
    scale = min(1, _MOST_PIXELS_ACROSS / max(shared))
    size = max(1, round(shared[0] * scale)), max(1, round(shared[1] * scale))

    def agree_in(columns: range) -> bool:
        sides = _softened(first, size, resize_of_first, columns), _softened(second, size, None, columns)
        return not any(ImageChops.difference(*sides).histogram()[_MOST_DIFFERENCE:])

    # Two measurements nearly always differ in a strip through the middle, which is a small part of the work.
    return agree_in(range(size[0] * 7 // 16, size[0] * 8 // 16 + 1)) and agree_in(range(size[0]))


# Each figure meets every example of its task.
@lru_cache(maxsize=64)
def _softened(data: bytes, size: _Size, resize_first: _Resize | None, columns: range) -> Image.Image:
    """These columns of an image that is brought to a size and blurred."""
    image = _in_grey(data).resize(*resize_first) if resize_first else _in_grey(data)
    left, right = max(0, columns.start - _BLUR_REACH), min(size[0], columns.stop + _BLUR_REACH)
    box = (left * image.width / size[0], 0, right * image.width / size[0], image.height)
    part = image.resize((right - left, size[1]), Image.Resampling.LANCZOS, box)
    blurred = part.filter(ImageFilter.GaussianBlur(_BLUR_RADIUS))
    return blurred.crop((columns.start - left, 0, columns.stop - left, size[1]))


# Only the pair in hand, since a large figure takes 100 MB.
@lru_cache(maxsize=2)
def _in_grey(data: bytes) -> Image.Image:
    with Image.open(io.BytesIO(data)) as opened:
        return opened.convert("L")
