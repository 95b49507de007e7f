"""What prompts will take in tokens and money, before any call. Nothing is downloaded unless the config names it."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.files import stamp
from qverdict.core.layout import CONFIG_FILE
from qverdict.records.model_config import ModelConfig
from qverdict.records.task_result import Figure

_CHAT_TEMPLATE_TOKENS = 10
_USUAL_BYTES_PER_TOKEN, _MOST_BYTES_PER_TOKEN = 4, 6
# No tokenizer packs this many characters of prose into a token. Short prompts fit any window.
_MOST_CHARACTERS_PER_TOKEN, _SHORTEST_CUT_PROMPT = 8, 6000
# Fewer than any vision model spends on a plot, and more than a chat template adds.
_FEWEST_IMAGE_TOKENS = 48

# name -> base tokens, and tokens for each 512-pixel tile
_OPENAI_TILES = {
    r"gpt-4o-mini": (2833, 5667),
    r"gpt-4o|gpt-4\.1(?!-mini|-nano)": (85, 170),
    r"gpt-5(?!\.|-mini|-nano)": (70, 140),
    r"o[13]": (75, 150),
}
_OPENAI_MULTIPLIERS = {"o4-mini": 1.72, "mini": 1.62, "nano": 2.46}


class Estimate(NamedTuple):
    """How many tokens one prompt will take."""

    likely: int
    least: int  # leaves out whatever is only a guess
    lowest_count: int  # a server that counts fewer has dropped something, or leaves out what it had cached
    is_by_vocabulary: bool


class Estimator:
    """Estimates prompts for one model, by its vocabulary if the entry names one."""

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
                images.append(image_tokens(self._model, *self._model.size_as_sent(part.width, part.height)))
        certain_images = sum(images) if is_rule_known(self._model) else 0
        if self._count:
            text = sum(map(self._count, texts))
            # Counting piece by piece can add a token at each seam.
            floor = text - len(texts) + sum(min(_FEWEST_IMAGE_TOKENS, tokens // 2) for tokens in images)
            return Estimate(text + sum(images) + _CHAT_TEMPLATE_TOKENS, text + certain_images, floor, True)
        size = sum(len(text.encode()) for text in texts)
        likely = size // _USUAL_BYTES_PER_TOKEN + sum(images) + _CHAT_TEMPLATE_TOKENS
        characters = sum(map(len, texts))
        floor = characters // _MOST_CHARACTERS_PER_TOKEN if characters > _SHORTEST_CUT_PROMPT else 0
        return Estimate(likely, size // _MOST_BYTES_PER_TOKEN + certain_images, floor, False)


@lru_cache(maxsize=1)
def _local_counter(file: Path, version: str) -> Callable[[str], int]:
    """Kept, since a script opens its model again for each figure, and a vocabulary takes seconds to load."""
    from qverdict.models.tokens.vocabularies import load_vocabulary

    return load_vocabulary(file).count


@lru_cache(maxsize=1)
def _published_counter(name: str) -> Callable[[str], int]:
    from tokenizers import Tokenizer

    from qverdict.models.tokens.vocabularies import Vocabulary

    return Vocabulary.of(Tokenizer.from_pretrained(name)).count


def _counter(model: ModelConfig, root: Path) -> Callable[[str], int]:
    name = str(model.tokenizer)
    path = root / Path(name).expanduser()
    where = f"{CONFIG_FILE}: `tokenizer` of model {model.name}"
    # A mistyped file name must not turn into a download.
    if path.exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or name.lower().endswith((".json", ".gguf")):
        try:
            file = path / "tokenizer.json" if path.is_dir() else path
            return _local_counter(file, stamp(file))
        except Refusal as refusal:
            raise Refusal(f"{where}: {refusal}") from refusal
    try:
        return _published_counter(name)
    # The hub's client raises errors of many libraries.
    except Exception as error:
        raise Refusal(
            f"{where}: {name} is no file, and Hugging Face did not give it. Name a local tokenizer.json."
        ) from error


def is_rule_known(model: ModelConfig) -> bool:
    """A self-hosted model's cost depends on its own projector."""
    return bool(model.image_tokens) or model.provider in ("openai", "anthropic")


def image_tokens(model: ModelConfig, width: int, height: int) -> int:
    name = model.model.lower()
    if model.image_tokens:
        return model.image_tokens
    if model.provider == "anthropic":
        is_older = re.search(r"claude-3|claude-[a-z]+-4(?!-[7-9](?![0-9]))", name)
        longest, most = (1568, 1568) if is_older else (2576, 4784)
        scale = min(1.0, longest / max(width, height))
        return min(most, _patches(width * scale, height * scale, 28))
    if model.provider != "openai":
        # As the Qwen3-VL family counts.
        return _patches(width, height, 32)
    for pattern, (base, per_tile) in _OPENAI_TILES.items():
        if re.match(pattern, name):
            scale = min(1.0, 2048 / max(width, height), 768 / min(width, height))
            return base + per_tile * _patches(width * scale, height * scale, 512)
    multiplier = next((factor for size, factor in _OPENAI_MULTIPLIERS.items() if size in name), 1.0)
    most = 10_000
    if multiplier > 1 or name.startswith("gpt-5.2"):
        most = 1536
    elif name.startswith("gpt-5.4"):
        most = 2500
    return round(min(most, _patches(width, height, 32)) * multiplier)


def _patches(width: float, height: float, side: int) -> int:
    return math.ceil(width / side) * math.ceil(height / side)


class Budget(msgspec.Struct, frozen=True, kw_only=True):
    """An estimate of the tokens and the money that some calls will take."""

    method: str
    input_tokens: int
    largest_prompt: int
    context_window: int | None
    input_cost: float | None
    most_output_cost: float | None

    @classmethod
    def of(cls, model: ModelConfig, method: str, estimates: Sequence[Estimate]) -> "Budget":
        total = sum(estimate.likely for estimate in estimates)
        most_output = model.max_output_tokens * len(estimates)
        return cls(
            method=method,
            input_tokens=total,
            largest_prompt=max((estimate.likely for estimate in estimates), default=0),
            context_window=model.context_window,
            input_cost=None if model.input_price is None else total * model.input_price / 1e6,
            most_output_cost=None if model.output_price is None else most_output * model.output_price / 1e6,
        )

    def __str__(self) -> str:
        window = f" of {self.context_window:,}" if self.context_window else ""
        costs = []
        if self.input_cost is not None:
            costs.append(f"about {self.input_cost:.3g} for input")
        if self.most_output_cost is not None:
            costs.append(f"at most {self.most_output_cost:.3g} for output")
        cost = f"; cost {' and '.join(costs)}" if costs else ""
        sizes = f"about {self.input_tokens:,} in, the largest prompt {self.largest_prompt:,}{window}"
        return f"{sizes}{cost} (estimated {self.method})"


def check_fits(model: ModelConfig, window: int | None, least_tokens: int, prompt: str, cure: str) -> None:
    """Refuses a prompt that cannot fit. `cure` says how to shorten it."""
    if window and least_tokens >= window:
        raise Refusal(
            f"{prompt} needs at least {least_tokens:,} tokens, and does not fit the context window of model "
            f"{model.name}, which is {window:,}. {cure}, or {model.how_to_widen}."
        )
