"""Checks a figure, and makes the image that models and pages get: upright, opaque, 8-bit and with no metadata."""

import hashlib
import io
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import reduce

from PIL import Image, ImageChops, ImageFilter, ImageOps

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import content_name
from qverdict.core.image_metadata import without_metadata
from qverdict.records.task_result import Figure

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")

_SUFFIX_OF_FORMAT = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp"}
_EXIF_ORIENTATION = 0x0112
_PNG_BIT_DEPTH_OFFSET = 24
_BAND_ROWS = 512
_MANY_PIXELS = 16_000_000
_ONE_LARGE_FIGURE = threading.Lock()

_WHITE, _GREY, _MID_GREY, _DARK = "#ffffff", "#c0c0c0", "#808080", "#181818"
# Levels of 255.
_FAINTEST_MARK = 4
_FAINTEST_INK = 32
_NEARLY_WHITE = 243
_PALE_INK = 225
_LIGHT_INK = 185
_DARK_INK = 100

_NOT_IMAGES = {
    b"%PDF": "is a PDF, not an image. Export the plot as PNG",
    b"%!PS": "is PostScript, not an image. Export the plot as PNG",
    b"....ftyp(hei|hev|mif1|avif)": "is HEIC or AVIF, as phones save. Export it as JPEG or PNG",
    rb"II\*\x00|MM\x00\*|GIF8|BM": "is TIFF, GIF or BMP. Save it as PNG",
    b"<": "is HTML or SVG, not an image. Export the plot as PNG (in Plotly: fig.write_image)",
    rb"\{": "is JSON, not an image. Export the plot as PNG (in Plotly: fig.write_image)",
    b"version https://git-lfs": "is a Git LFS pointer, not the image. Run `git lfs pull`",
}


class BlankFigure(Refusal):
    """An image of one colour, which no model may be asked to judge."""


@dataclass(frozen=True)
class Picture:
    """A checked figure, with the bytes of the image that models get."""

    figure: Figure
    sent_bytes: bytes
    is_converted: bool = False  # else it is the file itself, less its metadata


def prepare(data: bytes, path: str) -> Picture:
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as image:
            if image.width * image.height > limits.FIGURE_PIXELS:
                raise Image.DecompressionBombError
            with _in_turn_if_large(image):
                try:
                    return _picture(image, data, path)
                finally:
                    # Frees the pixels before the next large figure is decoded.
                    image.close()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise Refusal(
            f"{path}: is over the limit of {limits.FIGURE_PIXELS // 10**6} million pixels. "
            "Save it at a lower resolution."
        ) from error
    except (OSError, SyntaxError, ValueError) as error:
        start = data[:200].lstrip(b"\xef\xbb\xbf \t\r\n")
        cause = next(
            (cause for signature, cause in _NOT_IMAGES.items() if re.match(signature, start, re.DOTALL)),
            "is damaged, or is not a PNG, JPEG or WebP image. Export the plot again as PNG",
        )
        raise Refusal(f"{path}: {cause}.") from error


def fit_to_send(figure: Figure, stored: bytes) -> bytes:
    """A run's stored image as a model may get it today. Early runs kept metadata, and blank images."""
    if figure.is_clean:
        return stored
    try:
        return prepare(stored, figure.path).sent_bytes
    except BlankFigure as blank:
        raise Refusal(f"this run holds a blank image of {figure.path}. Start a new run with `evaluate`.") from blank


def scaled(data: bytes, size_for: Callable[[int, int], tuple[int, int]]) -> bytes | None:
    """A checked image at the size that its own gives, in its own format. None if that is the size that it has."""
    with Image.open(io.BytesIO(data)) as image:
        size = size_for(*image.size)
        if size == image.size:
            return None
        with _in_turn_if_large(image):
            smaller = image.convert("RGB").resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
        return _encoded(smaller, _SUFFIX_OF_FORMAT[str(image.format)])


def scaled_within(data: bytes, longest_side: int) -> bytes:
    """A checked image, made smaller if a side is longer than this."""

    def size_for(width: int, height: int) -> tuple[int, int]:
        scale = min(1, longest_side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))

    return scaled(data, size_for) or data


def how_many_at_once(sizes: Iterable[int], wanted: int) -> int:
    """How many threads may each hold one of the files of these sizes."""
    return max(1, min(wanted, limits.FIGURE_BYTES_AT_ONCE // max([1, *sizes])))


def _in_turn_if_large(image: Image.Image) -> AbstractContextManager[object]:
    return _ONE_LARGE_FIGURE if image.width * image.height > _MANY_PIXELS else nullcontext()


def _picture(image: Image.Image, data: bytes, path: str) -> Picture:
    image.load()
    suffix = _SUFFIX_OF_FORMAT[str(image.format)]
    source = content_name(data, suffix)
    is_converted = not _can_be_sent_as_is(image, data)
    shown, pixels = _converted(image) if is_converted else (image, pixel_hash(image))
    if _is_blank(shown):
        raise BlankFigure(
            f"{path}: is blank: all of it is one colour. Export the plot again (in matplotlib, savefig before show)."
        )
    sent_suffix = ".jpg" if suffix == ".jpg" else ".png"
    sent_bytes = _encoded(shown, sent_suffix) if is_converted else without_metadata(data)
    sent = source if sent_bytes == data else content_name(sent_bytes, sent_suffix)
    return Picture(Figure(path, len(data), source, sent, *shown.size, pixels, is_clean=True), sent_bytes, is_converted)


def _encoded(image: Image.Image, suffix: str) -> bytes:
    encoded = io.BytesIO()
    # A photograph would grow tenfold as PNG.
    if suffix == ".jpg":
        image.save(encoded, "JPEG", quality=95, subsampling=0)
    else:
        image.save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()


def _can_be_sent_as_is(image: Image.Image, data: bytes) -> bool:
    if image.getexif().get(_EXIF_ORIENTATION, 1) != 1 or "transparency" in image.info:
        return False
    if image.format in ("JPEG", "MPO"):
        return image.mode == "RGB"
    # Pillow opens a 16-bit colour PNG as 8-bit RGB, so only the header tells.
    if image.format != "PNG" or data[_PNG_BIT_DEPTH_OFFSET] != 8:
        return False
    return image.mode == "RGB" or (image.mode == "RGBA" and _is_opaque(image))


def _is_opaque(image: Image.Image) -> bool:
    return all(band.tobytes("raw", "A") == b"\xff" * (band.width * band.height) for _, band in _bands(image))


def _converted(image: Image.Image) -> tuple[Image.Image, str]:
    """The image upright on a paper that shows its ink, and the hash of its pixels.

    Verdicts are filed by that hash, so it is taken on white whatever the paper. The exception is a plot whose data
    vanishes on white, where different measurements would share one hash.
    """
    ink = _ink_of(image) if image.has_transparency_data else _Ink()
    on_white = _flattened(image, _WHITE)
    is_blank = _is_blank(on_white)
    if ink.paper == _WHITE and not is_blank:
        return on_white, pixel_hash(on_white)
    vanishes = not ink.has_dark if ink.has_pale else is_blank
    pixels = None if vanishes and not _has_colour(on_white) else pixel_hash(on_white)
    on_white.close()
    shown = _flattened(image, _DARK if ink.paper == _WHITE else ink.paper)
    return shown, pixels or pixel_hash(shown)


@dataclass(frozen=True)
class _Ink:
    """The shades of a transparent image's lines and text."""

    has_pale: bool = False  # white, or next to it
    has_light: bool = False  # a light grey, which shows on neither white nor grey
    has_dark: bool = False

    @property
    def paper(self) -> str:
        """The background on which all of it can be seen."""
        if not (self.has_pale or self.has_light):
            return _WHITE
        if not self.has_dark:
            return _DARK
        return _MID_GREY if self.has_light else _GREY


def _ink_of(image: Image.Image) -> _Ink:
    scale = max(1, max(image.size) / 1000)
    size = (max(1, int(image.width / scale)), max(1, int(image.height / scale)))
    sample = image.resize(size, Image.Resampling.NEAREST).convert("RGBA")
    ink = sample.getchannel("A").point(lambda alpha: 255 * (alpha >= _FAINTEST_INK))
    # A filled area, such as a legend or the axes' face, is its own paper.
    block = max(8, min(size) // 40)
    filled = ink.reduce(block).point(lambda cover: 255 * (cover == 255)).filter(ImageFilter.MaxFilter(3))
    filled = filled.resize(size, Image.Resampling.NEAREST, (0, 0, size[0] / block, size[1] / block))
    thin = ImageChops.subtract(ink, filled)
    strokes = sample.convert("L").histogram(thin)
    # By the darkest channel, since a pastel shows by its colour.
    greys = reduce(ImageChops.darker, sample.split()[:3]).histogram(thin)
    pale, light, dark = sum(strokes[_PALE_INK:]), sum(greys[_LIGHT_INK:_NEARLY_WHITE]), sum(strokes[:_DARK_INK])
    total = sum(strokes)
    # A little dark ink is likely the text.
    return _Ink(pale > 0.02 * total, light > 0.02 * total, dark > 0.005 * total)


def _flattened(image: Image.Image, paper: str) -> Image.Image:
    orientation = image.getexif().get(_EXIF_ORIENTATION, 1)
    if image.mode.startswith("I"):
        # A plain conversion clips 16-bit grey to white.
        image = image.convert("I").point(lambda level: level * (1 / 257)).convert("L")
    flat = Image.new("RGB", image.size)
    for top, band in _bands(image):
        if image.has_transparency_data:
            flat.paste(Image.alpha_composite(Image.new("RGBA", band.size, paper), band.convert("RGBA")), (0, top))
        else:
            flat.paste(band.convert("RGB"), (0, top))
    # Only the orientation is carried over, since Pillow fails to rewrite some cameras' other tags.
    flat.getexif()[_EXIF_ORIENTATION] = orientation
    ImageOps.exif_transpose(flat, in_place=True)
    return flat


def _is_blank(image: Image.Image) -> bool:
    corner = image.crop((0, 0, 1, 1)).tobytes()
    # A plot shows itself within a few strips.
    for _, band in _bands(image, rows=64):
        counts = band.histogram()
        for channel, level in enumerate(corner):
            of_channel = counts[256 * channel : 256 * (channel + 1)]
            if any(of_channel[: max(0, level - _FAINTEST_MARK)]) or any(of_channel[level + _FAINTEST_MARK + 1 :]):
                return False
    return True


def _has_colour(image: Image.Image) -> bool:
    return any(any(band.convert("HSV").getchannel("S").histogram()[_FAINTEST_INK:]) for _, band in _bands(image))


def pixel_hash(image: Image.Image) -> str:
    digest = hashlib.sha256()
    for _, band in _bands(image):
        digest.update(band.tobytes("raw", "RGB"))
    return digest.hexdigest()[:16]


def _bands(image: Image.Image, rows: int = _BAND_ROWS) -> Iterator[tuple[int, Image.Image]]:
    """An image in strips. Each whole copy of a large figure would take hundreds of megabytes."""
    for top in range(0, image.height, rows):
        yield top, image if image.height <= rows else image.crop((0, top, image.width, min(top + rows, image.height)))
