"""Whether two images are one plot, re-encoded or resized. Two measurements are not, however alike they look."""

import io

from PIL import Image, ImageChops, ImageFilter

_MOST_PIXELS_ACROSS = 480
_BLUR_RADIUS = 1.0
# In levels of 255. Compression spreads a faint error everywhere, where one moved point makes a strong one in one place.
_MOST_DIFFERENCE = 32


def is_near_copy(one: bytes, other: bytes) -> bool:
    with Image.open(io.BytesIO(one)) as opened, Image.open(io.BytesIO(other)) as also_opened:
        first, second = opened.convert("L"), also_opened.convert("L")
    if _look_alike(first, second):
        return True
    # A resize with little or no smoothing drops whole lines, so it is only matched by doing the same.
    return first.size != second.size and any(
        _look_alike(original.resize(copy.size, method), copy)
        for method in (Image.Resampling.NEAREST, Image.Resampling.BOX)
        for original, copy in ((first, second), (second, first))
    )


def _look_alike(first: Image.Image, second: Image.Image) -> bool:
    width, height = min(first.width, second.width), min(first.height, second.height)
    scale = min(1, _MOST_PIXELS_ACROSS / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    difference = ImageChops.difference(_softened(first, size), _softened(second, size))
    return not any(difference.histogram()[_MOST_DIFFERENCE:])


def _softened(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS).filter(ImageFilter.GaussianBlur(_BLUR_RADIUS))
