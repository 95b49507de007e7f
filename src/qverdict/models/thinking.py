"""The line of qverdict.toml that stops a model from spending its output on thinking."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from qverdict.core.layout import CONFIG_FILE
from qverdict.records.model_config import ModelConfig, merged_fields

_TEMPLATE_SWITCH = {"chat_template_kwargs": {"enable_thinking": False}}
# These have no chat template to pass a switch to.
_GEMINI, _OPENROUTER = "generativelanguage.googleapis.com", "openrouter.ai"
# Models that refuse "none", with the least that each takes. Later ones are taken to be like the newest.
_LEAST_EFFORT = {
    r"gpt-5(-mini|-nano)?(-[0-9-]+)?$": "minimal",
    r"o[0-9]|gpt-[6-9](?!-sol|-luna)": "low",
    r"gemini-(2\.5-pro|[3-9])": "low",
    r"claude-(fable|mythos|(opus|sonnet)-(5[-.][1-9]\b|[6-9]))": "low",
}


def how_to_think_less(model: ModelConfig) -> str | None:
    """A sentence with the line to write, unless the entry has it already."""
    host = urlsplit(model.base_url).hostname
    if model.provider == "openai-compatible" and host not in (_GEMINI, _OPENROUTER):
        fields = merged_fields(model.extra_body, _TEMPLATE_SWITCH)
        line, is_there, aim = f"extra_body = {_as_toml(fields)}", fields == model.extra_body, "off"
    else:
        # A gateway puts the maker before the name.
        name = model.model.rpartition("/")[2]
        effort = next((least for names, least in _LEAST_EFFORT.items() if re.match(names, name)), "none")
        line, is_there = f'reasoning_effort = "{effort}"', effort == model.reasoning_effort
        aim = "off" if effort == "none" else "down"
    if is_there:
        return None
    return f"Or turn thinking {aim} for a new run, with `{line}` for model {model.name} in {CONFIG_FILE}"


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _as_toml(key) for key in value)
        return f"{{ {', '.join(f'{key} = {_as_toml(item)}' for key, item in zip(keys, value.values(), strict=True))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
