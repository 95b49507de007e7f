"""A figure that a script hands over, as an image: a matplotlib or Plotly figure, a Pillow image, bytes or a path."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import check_size, read_bytes
from qverdict.drawing import draw_file, needs_drawing
from qverdict.figures import IMAGE_SUFFIXES, Picture, prepare

_NAME = "figure"
_LEAST_DPI = 100
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


@dataclass(frozen=True)
class GivenFigure:
    """A figure as the bytes of a file."""

    data: bytes
    path: Path | None = None

    @classmethod
    def of(cls, figure: Any) -> "GivenFigure":
        if isinstance(figure, str | os.PathLike):
            path = Path(figure).expanduser()
            return cls(read_bytes(path, str(path), limits.FIGURE_BYTES), path)
        data = _saved(figure)
        check_size(len(data), _NAME, limits.FIGURE_BYTES)
        return cls(data)

    @property
    def shown_as(self) -> str:
        return str(self.path or _NAME)

    def checked(self) -> tuple[bytes, Picture]:
        """The image that a result would hold, and what a model gets of it."""
        name = self.shown_as
        if name.lower().endswith(IMAGE_SUFFIXES) or not needs_drawing(self.data, name):
            return self.data, prepare(self.data, name)
        pages = draw_file(self.data, name)
        if len(pages) != 1:
            raise Refusal(f"{name}: holds {len(pages)} figures. Pass one, or add all of a file with `qverdict add`.")
        picture = prepare(pages[0], name)
        return picture.sent_bytes, picture


def _saved(figure: Any) -> bytes:
    """Goes by what an object can do, since neither matplotlib nor Plotly need be installed."""
    if isinstance(figure, bytes | bytearray | memoryview):
        return bytes(figure)
    if isinstance(figure, io.BytesIO):
        return figure.getvalue()
    if hasattr(figure, "to_plotly_json") and hasattr(figure, "layout"):
        return str(figure.to_json()).encode()
    saved = io.BytesIO()
    if isinstance(figure, Image.Image):
        _save_image(figure, saved)
    # Of axes, the figure that they are in.
    elif hasattr(whole := getattr(figure, "figure", figure), "savefig"):
        whole.savefig(saved, format="png", dpi=max(_LEAST_DPI, whole.dpi), bbox_inches="tight")
    else:
        raise Refusal(
            f"A {type(figure).__name__} is no figure. Pass a matplotlib or Plotly figure, a Pillow image, the bytes "
            "of a file, or its path."
        )
    return saved.getvalue()


def _save_image(image: Image.Image, saved: io.BytesIO) -> None:
    if image.mode in ("I", "F"):
        raise Refusal(f"{_NAME}: an image of mode {image.mode} holds numbers, not colours. Plot it, and pass the plot.")
    try:
        coloured = image if image.mode in _PNG_MODES else image.convert("RGBA")
        coloured.save(saved, "PNG", compress_level=1, exif=image.getexif())
    except (OSError, ValueError) as error:
        raise Refusal(f"{_NAME}: the image cannot be read ({error}). Open it again, or pass its path.") from error
