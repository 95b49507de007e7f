"""Opens the model that a config entry names."""

from collections.abc import Callable, Sequence

from qverdict.config import ModelConfig
from qverdict.models.baseline import Baseline, Exemplar
from qverdict.models.exchange import Model


def open_model(config: ModelConfig, exemplars: Callable[[], Sequence[Exemplar]] = list) -> Model:
    """Refuses a remote server or a missing key, and opens no connection."""
    if config.is_baseline:
        return Baseline(config, exemplars())
    from qverdict.models.openai_compatible import OpenAICompatible

    return OpenAICompatible(config)
