"""Fills the templates of a notebook cell's output. It holds its own images, and has no script or style sheet."""

from functools import cache
from pathlib import Path

import jinja2

from qverdict.core.errors import NotFetched, Refusal
from qverdict.core.wording import counted, time_text
from qverdict.figures import fit_to_send, scaled_within
from qverdict.models.exchange import Image
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.run_report import CAVEAT
from qverdict.views import chip_text, tables


def render(macro: str, shown: object) -> str:
    return str(getattr(_template().module, macro)(shown))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    names = {
        "tables": tables,
        "chip_text": chip_text,
        "counted": counted,
        "time_text": time_text,
        "caveat": CAVEAT,
        "image_url": _image_url,
    }
    return environment.from_string(Path(__file__).with_name("cell_output.html.j2").read_text("utf-8"), names)


def _image_url(evaluation: Evaluation, longest_side: int) -> str | None:
    """A figure that is small enough to be saved in a notebook. None if it cannot be had."""
    if not (image_of := getattr(evaluation, "image_of", None)):
        return None
    try:
        data = fit_to_send(evaluation.figure, image_of(evaluation.figure))
    except (Refusal, NotFetched):
        return None
    return Image(evaluation.figure.sent, scaled_within(data, longest_side)).data_url
