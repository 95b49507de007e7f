"""Checks a model's `extra_body`: the fields that are sent with every request, and recorded with every run."""

import math
import re
from collections.abc import Iterator
from typing import Any

from qverdict.core import limits
from qverdict.records.model_config import ModelConfig

# Each field that an entry has a key for. The checks of a reply rest on those keys.
_SET_BY = {
    "model": ("model",),
    "temperature": ("temperature", "options.temperature"),
    "max_output_tokens": (
        "max_tokens",
        "max_completion_tokens",
        "max_output_tokens",
        "n_predict",
        "options.num_predict",
    ),
    "context_window": ("options.num_ctx",),
    "reasoning_effort": ("reasoning_effort", "reasoning.effort", "output_config.effort", "think"),
    "structured": ("response_format", "format", "text.format", "output_config.format"),
}
_OURS = (
    *("messages", "input", "system", "instructions", "tools", "stream", "n", "background", "store"),
    *("truncate", "truncation", "truncate_prompt_tokens", "shift", "transforms"),
)
_AT_OLLAMAS_TOP = ("options", "keep_alive", "logprobs", "top_logprobs")
_SECRET_NAME = re.compile(r"api.?key|secret|password|authorization|(^|\.|(access|auth|api|hf)_)token$", re.IGNORECASE)


def extra_field_problems(model: ModelConfig) -> Iterator[str]:
    """Values are never quoted back: one may be a secret."""
    for name, value in _fields(model.extra_body):
        if key := next((key for key, names in _SET_BY.items() if name in names), None):
            yield f"`extra_body` may not set `{name}`. Use the entry's own `{key}`."
        elif name in _OURS:
            yield f"`extra_body` may not set `{name}`, which qverdict decides. Remove it."
        elif _SECRET_NAME.search(name):
            yield f"`extra_body` is recorded with every run, so it may not hold `{name}`. Use `api_key_env`."
        elif not _is_json(value, name.count(".")):
            yield f"`{name}` in `extra_body` must be text, a finite number, true or false, or a short list or table."
        elif model.provider == "ollama" and "." not in name and name not in _AT_OLLAMAS_TOP:
            yield f"Ollama ignores `{name}` there. Write `extra_body = {{ options = {{ {name} = … }} }}`."


def _fields(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """Each field by its dotted name. A table comes empty, and then its own fields."""
    for key, value in table.items():
        goes_deeper = isinstance(value, dict) and above.count(".") < limits.NESTING
        yield f"{above}{key}", {} if goes_deeper else value
        if goes_deeper:
            yield from _fields(value, f"{above}{key}.")


def _is_json(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < limits.NESTING and all(_is_json(item, depth + 1) for item in items)
    if isinstance(value, int):
        return abs(value) < 2**63
    return isinstance(value, str) or (isinstance(value, float) and math.isfinite(value))
