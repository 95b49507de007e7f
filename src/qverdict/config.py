"""qverdict.toml: the models and the settings."""

import tomllib
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec

from qverdict import limits
from qverdict.errors import Refusal, refuse_if_any, suggestion
from qverdict.validation import build, expects
from qverdict.vocabulary import ExampleMode

CONFIG_FILE = "qverdict.toml"

_Text = Annotated[str, msgspec.Meta(min_length=1)]
_Count = Annotated[int, msgspec.Meta(ge=1)]
# Narrower than a shell's rule, so that a pasted key is never taken for a name and recorded.
_VariableName = Annotated[str, msgspec.Meta(pattern=r"^([A-Z_][A-Z0-9_]*|[a-z_]+)$")]
_WebAddress = Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s()<>]+$")]
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
_BranchName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w-]*([./]\w[\w-]*)*$")]

Gate = Literal["false-accepts", "net-broke", "any-broke"]


class Provider(NamedTuple):
    opener: str  # under qverdict.models
    base_url: str = ""
    api_key_env: str | None = None  # only ever sent to the provider's own address


PROVIDERS = {
    "openai-compatible": Provider("openai_compatible:OpenAICompatible"),
    "openai": Provider("openai:open_openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": Provider("anthropic:Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "ollama": Provider("ollama:Ollama", "http://127.0.0.1:11434"),
}
_PROVIDER_CHOICES = ", ".join(f'"{name}"' for name in PROVIDERS) + ' or "baseline"'
_Price = Annotated[Annotated[float, msgspec.Meta(ge=0)] | None, expects("the price of a million tokens, such as 2.5")]


class ModelConfig(msgspec.Struct, frozen=True, kw_only=True):
    name: Annotated[_Text, expects('a name in quotes, such as "lab"')]
    provider: Annotated[str, expects(_PROVIDER_CHOICES)]
    base_url: Annotated[str, expects('an address in quotes, such as "http://127.0.0.1:8080/v1"')] = ""
    model: Annotated[str, expects("the server's name for the model, in quotes")] = ""
    revision: Annotated[_Text | None, expects('text in quotes, such as "2026-11"')] = None
    api_key_env: Annotated[
        _VariableName | None, expects('the name of an environment variable, such as "LAB_API_KEY", never the key')
    ] = None
    allow_remote: Annotated[bool, expects("true or false")] = False
    context_window: Annotated[_Count | None, expects("a whole number of tokens, such as 16384")] = None
    max_output_tokens: Annotated[_Count, expects("a whole number of tokens, such as 2048")] = 2048
    temperature: Annotated[float, expects("a number from 0 to 2", ge=0, le=2)] = 0.0
    reasoning_effort: Annotated[_Text | None, expects('a level in quotes, such as "low"')] = None
    api_style: Annotated[Literal["chat", "responses"], expects('"chat" or "responses"')] = "chat"
    structured: Annotated[bool, expects("true or false")] = False
    tokenizer: Annotated[_Text | None, expects("a tokenizer.json, a GGUF file or a hub name, in quotes")] = None
    image_tokens: Annotated[_Count | None, expects("a whole number of tokens for one image, such as 256")] = None
    input_price: _Price = None
    output_price: _Price = None
    concurrency: Annotated[int, expects("a whole number from 1 to 256", ge=1, le=256)] = 8
    timeout: Annotated[float, expects("a number of seconds up to 86400", gt=0, le=86400)] = 600.0
    max_retries: Annotated[int, expects("a whole number from 0 to 10", ge=0, le=10)] = 3

    @property
    def is_baseline(self) -> bool:
        return self.provider == "baseline"

    @property
    def endpoint(self) -> str:
        """The address without the parts that may hold a key: the only form that is ever recorded or shown."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{url.path.rstrip('/')}" if url.netloc else ""

    @property
    def title(self) -> str:
        if self.is_baseline:
            return "baseline" if self.name == "baseline" else f"{self.name} (baseline)"
        return f"{self.name} ({self.model}{f', revision {self.revision}' if self.revision else ''})"

    @property
    def sampling(self) -> str:
        extras = [f"effort {self.reasoning_effort}"] * bool(self.reasoning_effort) + ["structured"] * self.structured
        return ", ".join([f"temperature {self.temperature:g}", f"at most {self.max_output_tokens} tokens out", *extras])

    def answering_settings(self) -> dict[str, Any]:
        """All that can change an answer. Built by leaving out, so that a new setting counts by default.

        One that is left unset is left out, so that adding a setting does not change the keys of stored requests.
        """
        settings = {**msgspec.structs.asdict(self), "base_url": self.endpoint}
        return {
            key: value
            for key, value in settings.items()
            if key not in _REACHING_SETTINGS and (key in _ALWAYS_SENT or value != getattr(_UNSET, key))
        }

    def as_recorded(self) -> "ModelConfig":
        """With no secret, no local path, and no permission that a record could pass on to another clone."""
        return msgspec.structs.replace(self, base_url=self.endpoint, allow_remote=False, tokenizer=None)

    def reached_as(self, other: "ModelConfig") -> "ModelConfig":
        """This model, through another entry's connection to the same server."""
        keys = {"base_url", *_REACHING_SETTINGS} - {"name", "context_window"}
        # Another model on that server has another vocabulary.
        keys -= {"tokenizer", "image_tokens"} if other.model != self.model else set()
        return msgspec.structs.replace(self, **{key: getattr(other, key) for key in keys})


_REACHING_SETTINGS = {"name", "api_key_env", "allow_remote", "context_window", "concurrency", "timeout", "max_retries"}
_REACHING_SETTINGS |= {"tokenizer", "image_tokens", "input_price", "output_price"}
_ALWAYS_SENT = {"temperature", "max_output_tokens"}
_UNSET = ModelConfig(name="", provider="")
BASELINE = ModelConfig(name="baseline", provider="baseline")


class GitHubConfig(msgspec.Struct, frozen=True, kw_only=True):
    model: Annotated[_Text | None, expects("the name of one of the [[models]], in quotes")] = None
    examples: Annotated[ExampleMode, expects('"zero-shot" or "in-context"')] = "zero-shot"
    chip: Annotated[_Text | None, expects("a chip's name, in quotes")] = None
    max_calls: Annotated[int, expects("a whole number, such as 5000", ge=0)] = 5000
    ask_model: Annotated[bool, expects("true or false")] = True
    site_url: Annotated[_WebAddress | None, expects('an address such as "https://lab.github.io/calibration"')] = None


class Config(msgspec.Struct, frozen=True, kw_only=True):
    models: Annotated[list[Any], expects("tables that each start with [[models]], in double brackets")] = []
    runs_branch: Annotated[_BranchName | None, expects('a branch name in quotes, such as "qverdict-runs"')] = None
    planner: Annotated[_Text | None, expects("the name of one of the [[models]], in quotes")] = None
    gate: Annotated[
        tuple[Gate, ...], expects('a list of any of "false-accepts", "net-broke" and "any-broke"; [] never fails')
    ] = ("false-accepts", "net-broke")
    tolerance: Annotated[_Fraction, expects("a fraction from 0 to 1, such as 0.1")] = 0.1
    tolerances: Annotated[dict[str, _Fraction], expects("fractions by name, as in { qubit_frequency = 0.001 }")] = {}
    site_megabytes: Annotated[float, expects("a number, such as 950", gt=0)] = 950
    github: Annotated[GitHubConfig, expects("a table that starts with [github]")] = GitHubConfig()
    ai_review: Annotated[dict[str, Any], expects("a table that starts with [ai_review]")] = {}

    def tolerance_of(self, parameter: str) -> float:
        return self.tolerances.get(parameter, self.tolerance)

    def model(self, name: str | None) -> ModelConfig:
        """The named model, else the first. The baseline needs no entry."""
        models: list[ModelConfig] = [*self.models, BASELINE]
        for model in models:
            if name in (None, model.name):
                return model
        names = dict.fromkeys(model.name for model in models)
        raise Refusal(f"{CONFIG_FILE} has no model named {name}. {suggestion(str(name), names)}")


def parse_config(text: str) -> Config:
    # tomllib is quadratic in the length of a dotted key.
    if len(text) > limits.CONFIG_CHARACTERS:
        raise Refusal(f"{CONFIG_FILE}: is over the limit of {limits.CONFIG_CHARACTERS:,} characters. Shorten it.")
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal(
            f"{CONFIG_FILE}: is not valid TOML: {error}. Put text in straight double quotes, and give each key once."
        ) from error
    if "github" in table:
        table["github"] = build(GitHubConfig, table["github"], f"{CONFIG_FILE}, [github]")
    config = build(Config, table, CONFIG_FILE)
    models: list[ModelConfig] = []
    problems = []
    for number, entry in enumerate(config.models, 1):
        try:
            models.append(parse_model(entry, f"{CONFIG_FILE}, [[models]] number {number}", models))
        except Refusal as refusal:
            problems.append(str(refusal))
    refuse_if_any(problems)
    names = [model.name for model in models]
    if config.planner and config.planner not in names:
        raise Refusal(f"{CONFIG_FILE}: `planner` names no model. {suggestion(config.planner, names)}")
    return msgspec.structs.replace(config, models=models)


def parse_model(entry: object, where: str, earlier: list[ModelConfig]) -> ModelConfig:
    if isinstance(entry, dict) and (misplaced := [key for key in Config.__struct_fields__ if key in entry]):
        raise Refusal(f"{where}: `{misplaced[0]}` is a workspace setting. Move it above the first [[models]].")
    model = build(ModelConfig, entry, where)
    if any(model.name == other.name for other in earlier):
        raise Refusal(f"{where}: the `name` {model.name} is used twice. Give each model its own.")
    if model.is_baseline:
        return model
    if not (provider := PROVIDERS.get(model.provider)):
        raise Refusal(f"{where}: `provider` must be {_PROVIDER_CHOICES}.")
    if not model.base_url:
        model = msgspec.structs.replace(
            model, base_url=provider.base_url, api_key_env=model.api_key_env or provider.api_key_env
        )
    problems = []
    if model.api_style == "responses" and model.provider != "openai":
        problems.append(f'{where}: `api_style = "responses"` needs `provider = "openai"`.')
    if model.name == BASELINE.name:
        problems.append(f"{where}: the `name` baseline belongs to the built-in baseline. Choose another.")
    if not _is_http_address(model.base_url):
        problems.append(f'{where}: `base_url` must be the server\'s address, such as "http://127.0.0.1:8080/v1".')
    if not model.model:
        problems.append(f"{where}: `model` is missing. Add the server's name for the model, in quotes.")
    refuse_if_any(problems)
    return model


def _is_http_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.split() == [text]
    except ValueError:
        return False
