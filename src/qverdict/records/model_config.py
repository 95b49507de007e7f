"""One entry of [[models]], and the providers that it may name. A run records the entry that answered."""

import math
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec

from qverdict.core.validation import NonEmptyText, expects
from qverdict.records.task_result import Figure

_Count = Annotated[int, msgspec.Meta(ge=1)]
# Narrower than a shell's rule, so that a pasted key is never taken for a name and recorded.
_VariableName = Annotated[str, msgspec.Meta(pattern=r"^([A-Z_][A-Z0-9_]*|[a-z_]+)$")]


class ProviderDefaults(NamedTuple):
    """What a provider's entry means when it has no `base_url`."""

    base_url: str = ""
    api_key_env: str | None = None  # only ever sent to the provider's own address


PROVIDERS = {
    "openai-compatible": ProviderDefaults(),
    "openai": ProviderDefaults("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ProviderDefaults("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "ollama": ProviderDefaults("http://127.0.0.1:11434"),
}
DEFAULT_IMAGE_PIXELS = 1_850_000
PROVIDER_CHOICES = ", ".join(f'"{name}"' for name in PROVIDERS) + ', "learned" or "baseline"'
_Price = Annotated[Annotated[float, msgspec.Meta(ge=0)] | None, expects("the price of a million tokens, such as 2.5")]


class ModelConfig(msgspec.Struct, frozen=True, kw_only=True):
    """One entry of [[models]] in qverdict.toml."""

    name: Annotated[NonEmptyText, expects('a name in quotes, such as "lab"')]
    provider: Annotated[str, expects(PROVIDER_CHOICES)]
    base_url: Annotated[str, expects('an address in quotes, such as "http://127.0.0.1:8080/v1"')] = ""
    model: Annotated[str, expects("the server's name for the model, in quotes")] = ""
    revision: Annotated[NonEmptyText | None, expects('text in quotes, such as "2026-11"')] = None
    api_key_env: Annotated[
        _VariableName | None, expects('the name of an environment variable, such as "LAB_API_KEY", never the key')
    ] = None
    allow_remote: Annotated[bool, expects("true or false")] = False
    context_window: Annotated[_Count | None, expects("a whole number of tokens, such as 16384")] = None
    max_output_tokens: Annotated[_Count, expects("a whole number of tokens, such as 2048")] = 2048
    temperature: Annotated[float, expects("a number from 0 to 2", ge=0, le=2)] = 0.0
    reasoning_effort: Annotated[NonEmptyText | None, expects('a level in quotes, such as "low"')] = None
    api_style: Annotated[Literal["chat", "responses"], expects('"chat" or "responses"')] = "chat"
    structured: Annotated[bool, expects("true or false")] = False
    extra_body: Annotated[dict[str, Any], expects("a table of request fields, as in { top_p = 0.9 }")] = {}
    tokenizer: Annotated[NonEmptyText | None, expects("a tokenizer.json, a GGUF file or a hub name, in quotes")] = None
    image_tokens: Annotated[_Count | None, expects("a whole number of tokens for one image, such as 256")] = None
    # A run from before this setting has None, and sent every figure whole.
    max_image_pixels: Annotated[
        Annotated[int, msgspec.Meta(ge=10_000)] | None, expects("a whole number of pixels from 10000, such as 1000000")
    ] = None
    input_price: _Price = None
    output_price: _Price = None
    concurrency: Annotated[int, expects("a whole number from 1 to 256", ge=1, le=256)] = 8
    timeout: Annotated[float, expects("a number of seconds up to 86400", gt=0, le=86400)] = 600.0
    max_retries: Annotated[int, expects("a whole number from 0 to 10", ge=0, le=10)] = 3

    def __hash__(self) -> int:
        """`extra_body` has no hash, and equal entries agree on these."""
        return hash((self.name, self.base_url, self.model))

    @property
    def is_baseline(self) -> bool:
        return self.provider == "baseline"

    @property
    def is_learned(self) -> bool:
        return self.provider == "learned"

    @property
    def is_built_in(self) -> bool:
        """Whether it runs here, costs nothing, always answers alike and reads no prose."""
        return self.is_baseline or self.is_learned

    @property
    def built_in_name(self) -> str:
        return "the baseline" if self.is_baseline else "the learned judge"

    @property
    def lasting_title(self) -> str:
        """Its title, less the learned judge's revision, which changes with every label."""
        return self.built_in_name if self.is_learned else self.title

    @property
    def endpoint(self) -> str:
        """The address without the parts that may hold a key: the only form that is ever recorded or shown."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{url.path.rstrip('/')}" if url.netloc else ""

    @property
    def title(self) -> str:
        if self.is_built_in and not (self.is_learned and self.model):
            return self.name if self.name == self.provider else f"{self.name} ({self.provider})"
        return f"{self.name} ({self.model}{f', revision {self.revision}' if self.revision else ''})"

    @property
    def sampling(self) -> str:
        settings = [f"temperature {self.temperature:g}", f"at most {self.max_output_tokens} tokens out"]
        if self.reasoning_effort:
            settings.append(f"effort {self.reasoning_effort}")
        if self.structured:
            settings.append("structured")
        if self.extra_body:
            settings.append(f"extra fields {msgspec.json.encode(self.extra_body, order='sorted').decode()}")
        return ", ".join(settings)

    @property
    def how_to_widen(self) -> str:
        """The cure for a full context window. Only Ollama is told the size of its own."""
        if self.provider == "ollama":
            return "raise `context_window`"
        return "serve a larger context window" + (" and raise `context_window`" if self.context_window else "")

    def size_as_sent(self, width: int, height: int) -> tuple[int, int]:
        if not self.max_image_pixels or width * height <= self.max_image_pixels:
            return width, height
        scale = math.sqrt(self.max_image_pixels / (width * height))
        return max(1, int(width * scale)), max(1, int(height * scale))

    def name_as_sent(self, figure: Figure) -> str:
        """What stands for a figure in a request's key."""
        width, height = self.size_as_sent(figure.width, figure.height)
        return figure.sent if (width, height) == (figure.width, figure.height) else f"{figure.sent} at {width}x{height}"

    def cost_of(self, input_tokens: int, output_tokens: int) -> float | None:
        """In the currency of the entry's prices. None if it has none."""
        if self.input_price is None and self.output_price is None:
            return 0.0 if self.is_built_in else None
        return (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6

    def answering_settings(self) -> dict[str, Any]:
        """All that can change an answer. Built by leaving out, so that a new setting counts by default.

        One that is left unset is left out, so that adding a setting does not change the keys of stored requests.
        `max_image_pixels` is in the key of each figure that it scales.
        """
        settings = {**msgspec.structs.asdict(self), "base_url": self.endpoint}
        return {
            key: value
            for key, value in settings.items()
            if key not in (*_REACHING_SETTINGS, "max_image_pixels")
            and (key in _ALWAYS_SENT or value != getattr(_UNSET, key))
        }

    def as_recorded(self) -> "ModelConfig":
        """This entry with no secret, no local path, and no permission that a record could pass to another clone."""
        return msgspec.structs.replace(self, base_url=self.endpoint, allow_remote=False, tokenizer=None)

    def allowing_remote(self, allow: bool) -> "ModelConfig":
        """This entry with the permission that `--allow-remote` gives."""
        return msgspec.structs.replace(self, allow_remote=self.allow_remote or allow)

    def without_key(self) -> "ModelConfig":
        """This entry for work that sends nothing, and so needs no key."""
        return msgspec.structs.replace(self, api_key_env=None)

    def with_output_limit(self, tokens: int | None) -> "ModelConfig":
        """This entry with another `max_output_tokens`, if one is given."""
        return msgspec.structs.replace(self, max_output_tokens=tokens or self.max_output_tokens)

    def output_limit_over(self, recorded: "ModelConfig") -> int | None:
        """This entry's `max_output_tokens`, if it is above the one that a run recorded."""
        return self.max_output_tokens if self.max_output_tokens > recorded.max_output_tokens else None

    def reached_as(self, other: "ModelConfig") -> "ModelConfig":
        """This model, through another entry's connection to the same server, and with the room that it gives."""
        keys = {"base_url", *_REACHING_SETTINGS} - {"name"}
        output_limit = max(self.max_output_tokens, other.max_output_tokens)
        # Another model on that server has another vocabulary, and other limits.
        if other.model != self.model:
            keys -= {"tokenizer", "image_tokens", "context_window"}
            output_limit = self.max_output_tokens
        return msgspec.structs.replace(
            self, **{key: getattr(other, key) for key in keys}, max_output_tokens=output_limit
        )


def merged_fields(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """The fields of both, with tables of one name merged."""
    tables = (key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict))
    return under | over | {key: merged_fields(under[key], over[key]) for key in tables}


_REACHING_SETTINGS = {"name", "api_key_env", "allow_remote", "context_window", "concurrency", "timeout", "max_retries"}
_REACHING_SETTINGS |= {"tokenizer", "image_tokens", "input_price", "output_price"}
_ALWAYS_SENT = {"temperature", "max_output_tokens"}
_UNSET = ModelConfig(name="", provider="")
BASELINE = ModelConfig(name="baseline", provider="baseline")
LEARNED = ModelConfig(name="learned", provider="learned")
