"""What a server's error means: try again, give up on one call, or stop until a setting is mended."""

import re
from collections.abc import Callable
from typing import Any

import httpx
import msgspec

from qverdict.core.layout import CONFIG_FILE
from qverdict.core.web import retry_after
from qverdict.models.exchange import (
    BadSetting,
    CallFailed,
    CannotContinue,
    PromptTooLong,
    Rejected,
    Request,
    TooManyImages,
)
from qverdict.records.model_config import ModelConfig

Redact = Callable[[str], str]
_NO_CREDIT = re.compile(r"insufficient_quota|billing_not_active|credit.balance|spend_limit_exceeded")
_OVER_BUDGET = re.compile(r"(budget|key) limit exceeded|limit_source", re.IGNORECASE)
_MODERATED = re.compile(r'flagged|moderation|content_policy_violation|"refusal"|request blocked:', re.IGNORECASE)
_DAILY_QUOTA = re.compile(r'"quotaId":\s*"\w*PerDay')
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([0-9]{1,9}(\.[0-9]+)?)s"')
_BUSY = (429, 503, 529)
_BAD_KEY = re.compile(r"API.key.(not.valid|invalid)", re.IGNORECASE)
_NO_VISION = re.compile(
    r"image input is not supported|not a multimodal model|not support (image|vision|multimodal)"
    r"|image_url is only supported|At most 0 image|missing data required for image",
    re.IGNORECASE,
)
_TOO_MANY_IMAGES = re.compile(r"At most [0-9]+ image", re.IGNORECASE)
_NO_MEMORY = re.compile(r"requires more system memory")
_OVERFLOW = re.compile(
    r"exceed_context_size_error|maximum context length|context_length_exceeded|prompt is too long|exceeds the .*context"
    r"|longer than the (context|maximum model) length|input token count .*exceeds|must be at least 1, got -"
)
_CAP_TOO_LARGE = re.compile(r"max_(completion_)?tokens\W{1,3}is too large")
_FINDS_FAULT = re.compile(r"invalid|unsupported|not support|must be|out of range|requires --")
_NOT_TAKEN = re.compile(r"unsupported|n[o']t (be )?(support|accept|allow|permit)|deprecated|unknown|unrecogni[sz]ed")
_ONLY_THE_DEFAULT = re.compile(r"only (the default|be set to 1|1(\.0)? is)")
_A_RANGE = re.compile(r"between|range|at most|(less|greater) than|m(ax|in)imum|[<>≤≥]|[0-9] ?(to|-|\.\.|,) ?[0-9]")
# What servers call the fields that each setting fills.
_FIELDS_OF = {
    "temperature": r"temperature",
    "max_output_tokens": r"max[_ ]?(new|completion|output)?[_ ]?tokens|num_predict",
    "reasoning_effort": r"reasoning|effort|\bthink",
    "structured": r"response_format|schema|(text|output_config)\.format|invalid format|structured output|grammar",
    "context_window": r"num_ctx",
    "api_style": r"v1/responses|responses api",
    "model": r"(invalid|unknown|unsupported|no such) model|not a valid model|model_not_found|\[model\]"
    r"|\bmodel\b\W+(\S+ )?(does not exist|(is |was )?not found)",
    "planner": r"\btools\b|tool.(choice|call|use)|function.call",
}


class TryAgain(Exception):
    """A failed request that may succeed later, with the failure to report if it never does."""

    def __init__(self, otherwise: CallFailed, wait: float | None = None, *, is_busy: bool = False) -> None:
        self.otherwise, self.wait, self.is_busy = otherwise, wait, is_busy


def failure_of(response: httpx.Response, body: bytes, model: ModelConfig, redact: Redact) -> Exception:
    status, text, words = _status_of(response, body), body.decode(errors="replace"), quoted(body, redact)
    wait = _wait_asked_for(response, text)
    said, entry = f"HTTP {status}: {words}", _entry(model)
    if 300 <= status < 400:
        place = redact(response.headers.get("location", "another address").partition("?")[0])
        return BadSetting(
            f"the server redirects to {place}. Redirects are not followed, since one could lead to a remote "
            f"server. Put the final address in `base_url` {entry}.",
            "base_url",
        )
    # OpenRouter gives 402 and 403 for what passes, or holds for one request alone.
    if status == 402 and wait is not None:
        return TryAgain(CallFailed(said), wait, is_busy=True)
    if status == 403 and _MODERATED.search(text):
        return CallFailed(f"the server withheld the answer ({said}).")
    if status == 429 and _DAILY_QUOTA.search(text):
        return CannotContinue(f"today's quota is used up ({said}). Go on tomorrow, or raise the quota.")
    if status == 403 and _OVER_BUDGET.search(text):
        return CannotContinue(f"the key has no credit left ({said}). Raise its limit.")
    if status in (401, 403) or _BAD_KEY.search(text):
        return CannotContinue(f"the server refused the key ({said}). Check `api_key_env` {entry}.")
    if status == 402 or _NO_CREDIT.search(text):
        return CannotContinue(f"the account has no credit ({said}). Add some.")
    if status in (404, 405) and not re.search(_FIELDS_OF["api_style"], words):
        return BadSetting(
            f"the server has no such path or model ({said}). Check `base_url` and `model` {entry}.", "model"
        )
    if _NO_VISION.search(text):
        return CannotContinue(f"the model cannot see images ({said}). Serve a vision model.")
    if _TOO_MANY_IMAGES.search(text):
        return TooManyImages(f"the server takes too few images ({said}). Raise its --limit-mm-per-prompt.")
    if _NO_MEMORY.search(text):
        return CannotContinue(f"the server lacks memory ({said}). Free some, or lower `context_window` {entry}.")
    if _OVERFLOW.search(text) and not _CAP_TOO_LARGE.search(text):
        return PromptTooLong(f"the prompt does not fit ({said}). To make room, {model.how_to_widen}.")
    complaint = f"{words} [{_parameter(body)}]".lower()
    # Some servers give a bad setting the status of a passing fault.
    is_about_a_setting = status != 429 and _FINDS_FAULT.search(complaint) and _settings_named(complaint, model)
    may_pass = (status in (200, 408, 409, 429) or status >= 500) and not is_about_a_setting
    should_retry = response.headers.get("x-should-retry")
    if should_retry == "true" or (should_retry != "false" and may_pass):
        return TryAgain(CallFailed(said), wait, is_busy=status in _BUSY)
    return Rejected(said, complaint)


def takes_no_temperature(complaint: str, sent: float) -> bool:
    """Whether a server objects to any temperature, rather than to this one."""
    if "temperature" not in complaint or _A_RANGE.search(complaint):
        return False
    quotes_the_value = re.search(rf"(?<![\w.-]){re.escape(f'{sent:g}')}(\.0)?(?![\w-]|\.[0-9])", complaint)
    return bool(_ONLY_THE_DEFAULT.search(complaint) or (_NOT_TAKEN.search(complaint) and not quotes_the_value))


def blaming_a_setting(rejection: Rejected, model: ModelConfig, request: Request) -> CallFailed:
    """A rejection as the fault of the setting that it names. One that names none may be of this request alone."""
    is_sent = {"reasoning_effort": model.reasoning_effort, "structured": request.schema, "planner": request.tools}
    setting = next((name for name in _settings_named(rejection.complaint, model) if is_sent.get(name, True)), None)
    if not setting:
        return rejection
    cure = f"Name a `planner` that can use tools in {CONFIG_FILE}" if setting == "planner" else None
    cure = cure or f"Change `{setting}` {_entry(model)}"
    return BadSetting(f"the server rejects a setting ({rejection}). {cure}.", setting)


def quoted(body: bytes, redact: Redact) -> str:
    error = _error_in(body)
    text = _message_in(error)
    # OpenRouter says only "Provider returned error", and passes that provider's own words on apart.
    metadata = error.get("metadata") if isinstance(error, dict) else None
    if isinstance(metadata, dict) and isinstance(raw := metadata.get("raw"), str):
        text = f"{text}: {_message_in(_error_in(raw.encode(errors='replace')))}"
    return " ".join(redact(text).split())[:300] or "(empty)"


def unreachable(error: Exception, model: ModelConfig, redact: Redact) -> str:
    return (
        f"The server of model {model.name}, {model.endpoint}, cannot be reached "
        f"({redact(str(error))}). Start it, or mend `base_url` in {CONFIG_FILE}."
    )


def _status_of(response: httpx.Response, body: bytes) -> int:
    """A gateway that has sent 200 already gives the real status in the body."""
    error = _error_in(body) if response.is_success else None
    code = error.get("code") if isinstance(error, dict) else None
    return code if type(code) is int and 400 <= code < 600 else response.status_code


def _wait_asked_for(response: httpx.Response, text: str) -> float | None:
    """From the headers, or from the body, where Gemini gives it in whole seconds, rounded down."""
    if (wait := retry_after(response.headers)) is not None:
        return wait
    delay = _RETRY_DELAY.search(text)
    return (float(delay[1]) or None) if delay else None


def _settings_named(complaint: str, model: ModelConfig) -> list[str]:
    """In the order of mention, since a server may go on to quote the whole request."""
    # Ollama names one of its options without the table that holds it.
    options = model.extra_body.get("options")
    names = [*model.extra_body, *(options if isinstance(options, dict) else ())]
    extra = "|".join(rf"\b{re.escape(name.lower())}\b" for name in names)
    patterns = ({"extra_body": extra} if extra else {}) | _FIELDS_OF
    places = {name: found.start() for name, fields in patterns.items() if (found := re.search(fields, complaint))}
    return sorted(places, key=places.__getitem__)


def _error_in(body: bytes) -> Any:
    try:
        found = msgspec.json.decode(body)
        # Gemini wraps its error in a list.
        found = found[0] if isinstance(found, list) else found
        return found.get("error", found)
    except (ValueError, RecursionError, LookupError, AttributeError):
        return body.decode(errors="replace")


def _message_in(error: Any) -> str:
    return str(error.get("message", error) if isinstance(error, dict) else error)


def _parameter(body: bytes) -> str:
    """The field at fault, which OpenAI names apart from its message."""
    error = _error_in(body)
    return str(error.get("param") or "")[:100] if isinstance(error, dict) else ""


def _entry(model: ModelConfig) -> str:
    return f"of model {model.name} in {CONFIG_FILE}"
