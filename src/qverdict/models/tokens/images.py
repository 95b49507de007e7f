"""What an image costs in tokens, by each service's published rule."""

import math
import re

from qverdict.config import ModelConfig

# name -> base tokens, and tokens for each 512-pixel tile
_OPENAI_TILES = {
    r"gpt-4o-mini": (2833, 5667),
    r"gpt-4o|gpt-4\.1(?!-mini|-nano)": (85, 170),
    r"gpt-5(?!\.|-mini|-nano)": (70, 140),
    r"o[13]": (75, 150),
}
_OPENAI_MULTIPLIERS = {"o4-mini": 1.72, "mini": 1.62, "nano": 2.46}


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
    most = 1536 if multiplier > 1 or name.startswith("gpt-5.2") else 2500 if name.startswith("gpt-5.4") else 10_000
    return round(min(most, _patches(width, height, 32)) * multiplier)


def _patches(width: float, height: float, side: int) -> int:
    return math.ceil(width / side) * math.ceil(height / side)
