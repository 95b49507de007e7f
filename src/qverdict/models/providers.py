"""Opens the model that a config entry names."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from qverdict.config import PROVIDERS, ModelConfig
from qverdict.models.baseline import Baseline, Exemplar
from qverdict.models.exchange import Model


def open_model(config: ModelConfig, exemplars: Callable[[], Sequence[Exemplar]] = list) -> Model:
    """Refuses a remote server or a missing key, and opens no connection."""
    if config.is_baseline:
        return Baseline(config, exemplars())
    model: Model = resolve_name(f"qverdict.models.{PROVIDERS[config.provider].opener}")(config)
    return model
