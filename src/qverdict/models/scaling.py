"""Scales the large images of a request for a model. People see the original."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from qverdict.figures import scaled
from qverdict.models.exchange import Image, Request
from qverdict.records.model_config import ModelConfig

_MOST_THREADS = 4


class ImageScaler:
    """Scales each image once, though several questions show it."""

    def __init__(self, model: ModelConfig) -> None:
        self._model, self._lock = model, threading.Lock()
        self._recent: dict[str, Image | None] = {}  # by name; None for one that is small enough
        self._most_kept = 4 * model.concurrency + 16
        # A thread keeps the memory of the pixels that it has decoded, so not every calling thread does that work.
        self._threads = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))

    def fitted(self, request: Request) -> Request:
        if not self._model.max_image_pixels:
            return request
        turns = [
            replace(turn, parts=[part if isinstance(part, str) else self._fitted(part) for part in turn.parts])
            for turn in request.turns
        ]
        return replace(request, turns=turns)

    def _fitted(self, image: Image) -> Image:
        try:
            return self._recent[image.name] or image
        except KeyError:
            data = self._threads.submit(scaled, image.data, self._model.size_as_sent).result()
        smaller = Image(image.name, data) if data else None
        with self._lock:
            self._recent[image.name] = smaller
            if len(self._recent) > self._most_kept:
                del self._recent[next(iter(self._recent))]
        return smaller or image
