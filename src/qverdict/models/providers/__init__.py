"""One module for each kind of model. Only a Caller opens them, so that no use skips its checks."""

from collections.abc import Callable, Sequence

from qverdict.models.exchange import Exemplar, Model, Teaching
from qverdict.models.providers.anthropic import Anthropic
from qverdict.models.providers.baseline import Baseline
from qverdict.models.providers.learned import Learned
from qverdict.models.providers.ollama import Ollama
from qverdict.models.providers.openai import open_openai
from qverdict.models.providers.openai_compatible import OpenAICompatible
from qverdict.records.model_config import ModelConfig

_SERVED: dict[str, Callable[[ModelConfig], Model]] = {
    "openai-compatible": OpenAICompatible,
    "openai": open_openai,
    "anthropic": Anthropic,
    "ollama": Ollama,
}


def open_model(config: ModelConfig, exemplars: Sequence[Exemplar] = (), teaching: Teaching | None = None) -> Model:
    """The model that an entry names. Refuses a remote server or a missing key, and opens no connection."""
    if config.is_learned:
        return Learned(config, teaching)
    return Baseline(config, exemplars) if config.is_baseline else _SERVED[config.provider](config)
