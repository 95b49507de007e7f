"""Estimates a prompt's tokens before any call. Nothing is downloaded unless the config names it."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.errors import Refusal
from qverdict.figures import Figure
from qverdict.models.tokens.images import image_tokens, is_rule_known

_CHAT_TEMPLATE_TOKENS = 10
_USUAL_BYTES_PER_TOKEN, _MOST_BYTES_PER_TOKEN = 4, 6
# Fewer than any vision model spends on a plot, and more than a chat template adds.
_FEWEST_IMAGE_TOKENS = 48


class Estimate(NamedTuple):
    likely: int
    least: int  # leaves out whatever is only a guess
    least_with_images: int  # a count below this shows that the server dropped something; 0 without a vocabulary


class Estimator:
    def __init__(self, model: ModelConfig, root: Path) -> None:
        self._model = model
        self._count = cache(_counter(model, root)) if model.tokenizer else None
        self.method = "by the model's vocabulary" if self._count else "roughly, as no `tokenizer` is set"

    def estimate(self, parts: Iterable[str | Figure]) -> Estimate:
        texts, images = [], []
        for part in parts:
            if isinstance(part, str):
                texts.append(part)
            else:
                images.append(image_tokens(self._model, part.width, part.height))
        certain_images = sum(images) if is_rule_known(self._model) else 0
        if self._count:
            text = sum(map(self._count, texts))
            # Counting piece by piece can add a token at each seam.
            floor = text - len(texts) + sum(min(_FEWEST_IMAGE_TOKENS, tokens // 2) for tokens in images)
            return Estimate(text + sum(images) + _CHAT_TEMPLATE_TOKENS, text + certain_images, floor)
        size = sum(len(text.encode()) for text in texts)
        likely = size // _USUAL_BYTES_PER_TOKEN + sum(images) + _CHAT_TEMPLATE_TOKENS
        return Estimate(likely, size // _MOST_BYTES_PER_TOKEN + certain_images, 0)


def _counter(model: ModelConfig, root: Path) -> Callable[[str], int]:
    from tokenizers import Tokenizer

    from qverdict.models.tokens.vocabularies import Vocabulary, load_vocabulary

    name = str(model.tokenizer)
    path = root / Path(name).expanduser()
    where = f"{CONFIG_FILE}: `tokenizer` of model {model.name}"
    # A mistyped file name must not turn into a download.
    if path.exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or name.lower().endswith((".json", ".gguf")):
        try:
            return load_vocabulary(path / "tokenizer.json" if path.is_dir() else path).count
        except Refusal as refusal:
            raise Refusal(f"{where}: {refusal}") from refusal
    try:
        return Vocabulary.of(Tokenizer.from_pretrained(name)).count
    # The hub's client raises errors of many libraries.
    except Exception as error:
        raise Refusal(
            f"{where}: {name} is no file, and Hugging Face did not give it. Name a local tokenizer.json."
        ) from error
