"""The bar that a model must beat: a figure gets the answers of the labelled example that looks most like it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import PIL.Image
from PIL import ImageChops, ImageFilter, ImageStat

from qverdict.figures import pixel_hash
from qverdict.models.exchange import CallFailed, CannotContinue, Exemplar, Image, Request, ServerFacts
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply

_THUMBNAIL_SIZE = (48, 32)


@dataclass(frozen=True)
class _Look:
    pixels: str
    thumbnail: PIL.Image.Image

    @classmethod
    def of(cls, image: Image) -> "_Look":
        with PIL.Image.open(io.BytesIO(image.data)) as opened:
            small = opened.convert("RGB").resize(_THUMBNAIL_SIZE, PIL.Image.Resampling.BOX)
            # The blur lets a curve count as near one that is a little shifted.
            return cls(pixel_hash(opened), small.filter(ImageFilter.GaussianBlur(1)))

    def distance(self, other: "_Look") -> float:
        return sum(ImageStat.Stat(ImageChops.difference(self.thumbnail, other.thumbnail)).sum2)


class Baseline:
    """The built-in judge, which copies the answers of the most similar exemplar."""

    def __init__(self, config: ModelConfig, exemplars: Sequence[Exemplar]) -> None:
        self.config = config
        self._exemplars = [(exemplar, _Look.of(exemplar.image)) for exemplar in exemplars]
        self._matches: dict[str, Exemplar | None] = {}

    def connect(self, *, needs_vision: bool = True) -> ServerFacts:
        return ServerFacts()

    def ask(self, request: Request) -> Reply:
        if not request.subject:
            raise CannotContinue("the baseline only matches figures with examples. Choose a model with --model.")
        if request.subject.name not in self._matches:
            self._matches[request.subject.name] = self._nearest(_Look.of(request.subject))
        if not (match := self._matches[request.subject.name]):
            raise CallFailed("this figure is itself the only labelled example. Add another example.")
        return Reply(text=match.answers[request.question], served_model="baseline")

    def close(self) -> None:
        self._matches.clear()

    def _nearest(self, subject: _Look) -> Exemplar | None:
        others = [(exemplar, look) for exemplar, look in self._exemplars if look.pixels != subject.pixels]
        return min(others, key=lambda other: subject.distance(other[1]))[0] if others else None
