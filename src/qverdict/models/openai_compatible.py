"""Chat Completions, as vLLM, llama.cpp and many others serve it."""

from typing import Any

import msgspec

from qverdict.config import ModelConfig
from qverdict.errors import Refusal
from qverdict.models.exchange import CallFailed, Image, Reply, Request, Server
from qverdict.models.http import Connection
from qverdict.models.reasoning import split_reasoning


class _TextPart(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_TextPart] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


class OpenAICompatible:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self._connection = Connection(config)
        self._url = self._connection.url("chat/completions")

    def connect(self) -> Server:
        # Only llama.cpp has /props.
        properties = self._connection.probe("/props") if self._connection.is_in_lab else None
        if _dig(properties, "modalities", "vision") is False:
            raise Refusal(
                f"The server of model {self.config.name} cannot see images. Serve a vision model; "
                "llama-server also needs --mmproj."
            )
        if slots := _count(_dig(properties, "total_slots")):
            return Server(slots, _count(_dig(properties, "default_generation_settings", "n_ctx")))
        served = _dig(self._connection.probe("models"), "data")
        ours = [m for m in served if _dig(m, "id") == self.config.model] if isinstance(served, list) else []
        return Server(context_window=_count(_dig(ours[0], "max_model_len")) if ours else None)

    def ask(self, request: Request) -> Reply:
        payload = {
            "model": self.config.model,
            "messages": _messages(request),
            "temperature": self.config.temperature,
            "max_tokens": self.config.max_output_tokens,
        }
        try:
            completion = msgspec.convert(self._connection.post(self._url, payload), _Completion, strict=False)
            choice = completion.choices[0]
        except (msgspec.ValidationError, IndexError) as error:
            raise CallFailed(f"the reply is not a chat completion ({error}). Check `base_url`.") from error
        message, redact = choice.message, self._connection.redact
        if message.refusal or choice.finish_reason == "content_filter":
            raise CallFailed(f"the server withheld the answer: {redact(message.refusal or 'content_filter')[:300]}")

        content = message.content or ""
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        text, inline_reasoning = split_reasoning(redact(content))
        usage = completion.usage or _Usage()
        output_tokens = usage.completion_tokens
        # Some services count thinking only in the total.
        if usage.total_tokens and usage.prompt_tokens:
            output_tokens = max(output_tokens or 0, usage.total_tokens - usage.prompt_tokens)
        return Reply(
            text=text,
            reasoning=redact(message.reasoning or message.reasoning_content or inline_reasoning) or None,
            cut_off=choice.finish_reason in ("length", "abort"),
            served_model=completion.model and redact(completion.model),
            input_tokens=usage.prompt_tokens,
            output_tokens=output_tokens,
        )

    def close(self) -> None:
        self._connection.close()


def _messages(request: Request) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}] if request.system else []
    for turn in request.turns:
        has_image = any(isinstance(part, Image) for part in turn.parts)
        # A text-only model's chat template may not take a list.
        content = [_content_part(part) for part in turn.parts] if has_image else turn.text
        messages.append({"role": turn.role, "content": content})
    return messages


def _content_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.data_url}}


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _count(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None
