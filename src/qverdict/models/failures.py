"""What a server's error means: try again, give up on this call, or stop the run."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
import msgspec

from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.models.exchange import CallFailed, CannotContinue, Rejected

Redact = Callable[[str], str]

_NO_CREDIT = re.compile(r"insufficient_quota|billing_not_active|credit.balance|spend_limit_exceeded")
_BAD_KEY = re.compile(r"API.key.(not.valid|invalid)", re.IGNORECASE)
_NO_VISION = re.compile(
    r"image input is not supported|not a multimodal model|not support (image|vision|multimodal)"
    r"|image_url is only supported|At most 0 image|missing data required for image",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"exceed_context_size_error|maximum context length|context_length_exceeded|prompt is too long|exceeds the .*context"
)


class TryAgain(Exception):
    def __init__(self, otherwise: CallFailed, wait: float | None = None, *, is_busy: bool = False) -> None:
        self.otherwise, self.wait, self.is_busy = otherwise, wait, is_busy


def failure_of(response: httpx.Response, body: bytes, model: ModelConfig, redact: Redact) -> Exception:
    status, text = response.status_code, body.decode(errors="replace")
    said, setting = f"HTTP {status}: {quoted(body, redact)}", f"of model {model.name} in {CONFIG_FILE}"
    if 300 <= status < 400:
        place = redact(response.headers.get("location", "another address").partition("?")[0])
        return CannotContinue(
            f"the server redirects to {place}. Redirects are not followed, since one could lead to a remote "
            f"server. Put the final address in `base_url` {setting}."
        )
    if status in (401, 403) or _BAD_KEY.search(text):
        return CannotContinue(f"the server refused the key ({said}). Check `api_key_env` {setting}.")
    if status == 402 or _NO_CREDIT.search(text):
        return CannotContinue(f"the account has no credit ({said}). Add some.")
    if status in (404, 405):
        return CannotContinue(f"the server has no such path or model ({said}). Check `base_url` and `model` {setting}.")
    if _NO_VISION.search(text):
        return CannotContinue(f"the model cannot see images ({said}). Serve a vision model.")
    if _OVERFLOW.search(text):
        return CallFailed(f"the prompt does not fit ({said}). Use zero-shot, fewer examples or a larger window.")
    should_retry = response.headers.get("x-should-retry")
    if should_retry == "true" or (should_retry != "false" and (status in (200, 408, 409, 429) or status >= 500)):
        return TryAgain(CallFailed(said), _requested_wait(response.headers), is_busy=status in (429, 529))
    return Rejected(said)


def quoted(body: bytes, redact: Redact) -> str:
    try:
        found = msgspec.json.decode(body)
        # Gemini wraps its error in a list.
        found = found[0] if isinstance(found, list) else found
        found = found.get("error", found)
        text = str(found.get("message", found) if isinstance(found, dict) else found)
    except (ValueError, RecursionError, LookupError, AttributeError):
        text = body.decode(errors="replace")
    return " ".join(redact(text).split())[:300] or "(empty)"


def unreachable(error: Exception, model: ModelConfig, redact: Redact) -> str:
    return (
        f"The server of model {model.name}, {model.endpoint}, cannot be reached "
        f"({redact(str(error))}). Start it, or mend `base_url` in {CONFIG_FILE}."
    )


def _requested_wait(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * scale
    try:
        return max(0.0, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    except (KeyError, TypeError, ValueError):
        return None
