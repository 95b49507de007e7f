"""The [ai_review] table of qverdict.toml, and the model that writes the reviews."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec

from qverdict.ai_review.review_prompt import Thresholds
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.validation import build, expects
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.config import Config, parse_model

WHERE = f"{CONFIG_FILE}, [ai_review]"


DEFAULT_MESSAGE = (
    "Decide whether the fitted values of this result can go into the chip's calibration as they stand. "
    "Let small blemishes through with a note. Send the result to a person whenever the figure does not plainly "
    "bear out a value that later steps depend on."
)


Guard = Literal["missing-f01", "mux-copy"]


class ReviewSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The [ai_review] table of qverdict.toml."""

    tasks: Annotated[list[str] | None, expects('a list of tasks, such as ["CheckT1"]')] = None
    message: Annotated[str, expects("text in quotes", pattern=r"\S")] = DEFAULT_MESSAGE
    guards: Annotated[tuple[Guard, ...], expects('a list of any of "missing-f01" and "mux-copy"')] = (
        "missing-f01",
        "mux-copy",
    )
    f01_parameters: Annotated[tuple[str, ...], expects('a list of names, such as ["f01"]', min_length=1)] = (
        "coarse_qubit_frequency",
        "coarse_qubit_frequency_ghz",
        "f01_frequency",
        "f01_frequency_ghz",
        "qubit_frequency",
    )
    model: Annotated[str | None, expects("the name of one of the [[models]], in quotes")] = None
    max_output_tokens: Annotated[
        Annotated[int, msgspec.Meta(ge=1)] | None, expects("a whole number of tokens, such as 2048")
    ] = None
    max_expected_images: Annotated[int, expects("a whole number from 0 to 6", ge=0, le=6)] = 2
    scoring: Annotated[dict[str, Any], expects("thresholds by name, as in { t1 = { good = 50, bad = 20 } }")] = {}


def read_review_settings(config: Config) -> ReviewSettings:
    settings = build(ReviewSettings, config.ai_review, WHERE)
    scoring = {name: build(Thresholds, entry, f"{WHERE} scoring.{name}") for name, entry in settings.scoring.items()}
    return msgspec.structs.replace(settings, scoring=scoring)


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """An entry of [[models]], and what to change in it for one command."""

    entry: str | None = None
    allow_remote: bool = False
    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    api_style: str | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None


def choose_review_model(config: Config, settings: ReviewSettings, choice: ModelChoice) -> ModelConfig:
    model = config.model(choice.entry or settings.model)
    if settings.max_output_tokens:
        model = msgspec.structs.replace(model, max_output_tokens=settings.max_output_tokens)
    changes = {k: v for k, v in asdict(choice).items() if v is not None and k not in ("entry", "allow_remote")}
    if changes:
        model = _changed(model, changes)
    return model.allowing_remote(choice.allow_remote)


def _changed(model: ModelConfig, changes: dict[str, Any]) -> ModelConfig:
    table = msgspec.structs.asdict(model)
    if model.is_built_in and changes.keys() & {"provider", "base_url", "model"}:
        table |= {"name": "override", "provider": "openai-compatible"}
    if any(changes.get(key, table[key]) != table[key] for key in ("provider", "base_url")):
        table["extra_body"] = {}
    where = f"The options that override model {model.name}"
    changed = parse_model(table | changes, where, [])
    if urlsplit(changed.endpoint)[:2] != urlsplit(model.endpoint)[:2]:
        # A key and a permission were given for one server, and do not pass to another.
        changed = msgspec.structs.replace(changed, api_key_env=changes.get("api_key_env"), allow_remote=False)
    if (changed.endpoint, changed.model) != (model.endpoint, model.model):
        changed = msgspec.structs.replace(changed, revision=None, context_window=None)
    if changed.model != model.model:
        changed = msgspec.structs.replace(changed, tokenizer=None, image_tokens=None)
    return changed
