"""Checks a figure, and makes the upright, opaque, 8-bit image that models and pages get."""

import hashlib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image, ImageOps

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import content_name
from qverdict.records.task_result import Figure

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")

_SUFFIX_OF_FORMAT = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp"}
_EXIF_ORIENTATION = 0x0112
_PNG_BIT_DEPTH_OFFSET = 24
_BAND_ROWS = 512
_NOT_IMAGES = {
    b"%PDF": "is a PDF, not an image. Export the plot as PNG",
    b"%!PS": "is PostScript, not an image. Export the plot as PNG",
    b"....ftyp(hei|hev|mif1|avif)": "is HEIC or AVIF, as phones save. Export it as JPEG or PNG",
    rb"II\*\x00|MM\x00\*|GIF8|BM": "is TIFF, GIF or BMP. Save it as PNG",
    b"<": "is HTML or SVG, not an image. Export the plot as PNG (in Plotly: fig.write_image)",
    rb"\{": "is JSON, not an image. Export the plot as PNG (in Plotly: fig.write_image)",
    b"version https://git-lfs": "is a Git LFS pointer, not the image. Run `git lfs pull`",
}


@dataclass(frozen=True)
class Picture:
    """A checked figure, with the bytes of the image that models get."""

    figure: Figure
    sent_bytes: bytes


def prepare(data: bytes, path: str) -> Picture:
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as image:
            if image.width * image.height > limits.FIGURE_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            source = content_name(data, _SUFFIX_OF_FORMAT[str(image.format)])
            if _can_be_sent_as_is(image, data):
                return Picture(Figure(path, len(data), source, source, *image.size, pixel_hash(image)), data)
            flat = _flattened(image)
            # Only the orientation is carried over, since Pillow fails to rewrite some cameras' other tags.
            flat.getexif()[_EXIF_ORIENTATION] = image.getexif().get(_EXIF_ORIENTATION, 1)
            ImageOps.exif_transpose(flat, in_place=True)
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

    encoded = io.BytesIO()
    # A photograph would grow tenfold as PNG.
    if source.endswith(".jpg"):
        flat.save(encoded, "JPEG", quality=95, subsampling=0)
    else:
        flat.save(encoded, "PNG", compress_level=3)
    sent = content_name(encoded.getvalue(), ".jpg" if source.endswith(".jpg") else ".png")
    return Picture(Figure(path, len(data), source, sent, *flat.size, pixel_hash(flat)), encoded.getvalue())


def _can_be_sent_as_is(image: Image.Image, data: bytes) -> bool:
    if image.getexif().get(_EXIF_ORIENTATION, 1) != 1 or "transparency" in image.info:
        return False
    if image.format == "JPEG":
        return image.mode == "RGB"
    # Pillow opens a 16-bit colour PNG as 8-bit RGB, so only the header tells.
    if image.format != "PNG" or data[_PNG_BIT_DEPTH_OFFSET] != 8:
        return False
    return image.mode == "RGB" or (image.mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255)


def _flattened(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # A plain conversion clips 16-bit grey to white.
        image = image.convert("I").point(lambda level: level * (1 / 257)).convert("L")
    paper = Image.new("RGB", image.size)
    for top, band in _bands(image):
        paper.paste(Image.alpha_composite(Image.new("RGBA", band.size, "white"), band.convert("RGBA")), (0, top))
    return paper


def pixel_hash(image: Image.Image) -> str:
    digest = hashlib.sha256()
    for _, band in _bands(image):
        digest.update(band.tobytes("raw", "RGB"))
    return digest.hexdigest()[:16]


def _bands(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    """An image in strips. Each whole copy of a large figure would take hundreds of megabytes."""
    for top in range(0, image.height, _BAND_ROWS):
        yield top, image.crop((0, top, image.width, min(top + _BAND_ROWS, image.height)))
