"""Draws SVG with resvg, and PDF with PDFium. Both stay transparent, so that white ink is not lost on white paper."""

import io
import re
from xml.etree import ElementTree

from qverdict.core import limits
from qverdict.drawing.extra import folder_of
from qverdict.drawing.orders import Undrawable, scale_for

_SVG = "{http://www.w3.org/2000/svg}"
_DOTS_PER_INCH = 96
_PIXELS_PER_POINT = _DOTS_PER_INCH / 72
_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": _PIXELS_PER_POINT, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4}
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# Not a file's name by any reading: resvg takes whatever is not a whole data URL for a path.
_EMBEDDED = re.compile(r"\s*data:[\w/+.;=\s-]*,", re.IGNORECASE)
_FONT = "DejaVu Sans"


def draw_svg(data: bytes) -> bytes:
    import resvg_py

    root = _self_contained(data)
    width, height = _size(root)
    scale = scale_for(width, height)
    root.set("viewBox", root.get("viewBox") or f"0 0 {width} {height}")
    root.set("width", str(max(1, round(width * scale))))
    root.set("height", str(max(1, round(height * scale))))
    # The size in a style would win over those.
    root.set("style", re.sub(r"(?<![\w-])(?:width|height)\s*:[^;]*;?", "", root.get("style", "")))
    try:
        return resvg_py.svg_to_bytes(
            ElementTree.tostring(root, "unicode"),
            dpi=_DOTS_PER_INCH,
            # Text whose font is not found is left out, and a server may have no fonts at all.
            font_dirs=[str(folder_of("matplotlib") / "mpl-data/fonts/ttf")],
            font_family=_FONT,
            serif_family=_FONT,
            sans_serif_family=_FONT,
            cursive_family=_FONT,
            fantasy_family=_FONT,
            monospace_family=f"{_FONT} Mono",
        )
    except (ValueError, RecursionError) as error:
        raise Undrawable(f"cannot be drawn ({error}). Export the plot as PNG.") from error


def _self_contained(data: bytes) -> ElementTree.Element:
    """Python's parser loads no entity and no DTD, and resvg gets only what it read."""
    try:
        root = ElementTree.fromstring(data.lstrip(b" \t\r\n"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Undrawable(f"is damaged, or needs another file ({error}). Export the plot again.") from error
    if _local(root.tag) != "svg":
        raise Undrawable("is not an SVG image. Export the plot again.")
    for element in root.iter():
        # As SVG that was cut out of a web page has it.
        if not element.tag.startswith("{"):
            element.tag = _SVG + element.tag
        if _local(element.tag) in ("image", "feImage", "use"):
            for link in (value for key, value in element.items() if _local(key) == "href"):
                # Drawn without it, a heat map would look like a measurement with no signal.
                if not (_EMBEDDED.match(link) or re.fullmatch(r"#[^/\\]*|", link.strip())):
                    raise Undrawable(
                        f"shows {link[:80]!r}, and no other file is loaded. Embed it, or export the plot as PNG."
                    )
    return root


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _size(root: ElementTree.Element) -> tuple[float, float]:
    width, height = (_pixels(root.get(side, "")) for side in ("width", "height"))
    if width is not None and height is not None:
        return width, height
    if len(box := re.findall(_NUMBER, root.get("viewBox", ""))) == 4:
        return float(box[2]), float(box[3])
    raise Undrawable("has no size. Give its <svg> a viewBox, or export the plot as PNG.")


def _pixels(length: str) -> float | None:
    found = re.fullmatch(rf"\s*({_NUMBER})({'|'.join(_PIXELS_PER_UNIT)})\s*", length)
    return float(found[1]) * _PIXELS_PER_UNIT[found[2]] if found else None


def draw_pdf(data: bytes, most_pages: int) -> list[bytes]:
    import pypdfium2

    pages: list[bytes] = []
    try:
        document = pypdfium2.PdfDocument(data)
        if len(document) > most_pages:
            raise Undrawable(f"has {len(document):,} pages, over the limit of {most_pages}. Split it.")
        for page in document:
            width, height = (side * _PIXELS_PER_POINT for side in page.get_size())
            bitmap = page.render(scale=scale_for(width, height) * _PIXELS_PER_POINT, fill_color=(255, 255, 255, 0))
            encoded = io.BytesIO()
            bitmap.to_pil().save(encoded, "PNG")
            pages.append(encoded.getvalue())
            page.close()
            if sum(map(len, pages)) > limits.FIGURE_BYTES:
                raise Undrawable(f"is over the limit of {limits.megabytes(limits.FIGURE_BYTES)} when drawn. Split it.")
        document.close()
    except pypdfium2.PdfiumError as error:
        raise Undrawable("is damaged, or is locked with a password. Export the plot again.") from error
    return pages
