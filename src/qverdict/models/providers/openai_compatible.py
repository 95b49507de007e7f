"""Chat Completions, as vLLM, llama.cpp, Gemini and many others serve it."""

from typing import Annotated, Any

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.models.chat_templates import split_reasoning
from qverdict.models.exchange import Image, Request, ServerFacts, Tool, Turn
from qverdict.models.served import ServedModel, dig, given, json_text, positive, with_cached
from qverdict.models.wholeness import ends_plainly, is_a_limit
from qverdict.records.run import Reply, ToolCall


class _TextPart(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_TextPart] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: Any = None  # OpenRouter's
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = ""
    native_finish_reason: Any = None  # OpenRouter's, from the service behind it
    error: Any = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: Any = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    model: str | None = None
    usage: _Usage | None = None
    timings: Any = None  # llama.cpp's


class OpenAICompatible(ServedModel):
    """A model behind any server that speaks Chat Completions."""

    path = "chat/completions"
    cap_field = "max_tokens"

    def describe(self) -> ServerFacts:
        probe, is_in_lab = self.connection.probe, self.connection.is_in_lab
        # Only llama.cpp has /props.
        properties = probe("/props") if is_in_lab else None
        if slots := positive(dig(properties, "total_slots")):
            window = positive(dig(properties, "default_generation_settings", "n_ctx"))
            return ServerFacts(slots, window, dig(properties, "modalities", "vision"))
        served = dig(probe("models"), "data")
        ours = (
            next((m for m in served if dig(m, "id") == self.config.model), None) if isinstance(served, list) else None
        )
        window = positive(dig(ours, "max_model_len"))
        if is_in_lab and not window and isinstance(dig(probe("/api/tags"), "models"), list):
            raise Refusal(
                f"The server of model {self.config.name} is Ollama, which silently drops the start of a long prompt "
                f'when it is asked this way. Set `provider = "ollama"` in {CONFIG_FILE}.'
            )
        return ServerFacts(context_window=window)

    def adapt(self, complaint: str) -> None:
        super().adapt(complaint)
        if "max_completion_tokens" in complaint and "support" in complaint:
            self.cap_field = "max_completion_tokens"

    def payload(self, request: Request, temperature: float | None) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system else []
        schema = {"name": "answer", "schema": request.schema, "strict": True}
        return given(
            model=self.config.model,
            messages=system + [_message(turn) for turn in request.turns],
            temperature=temperature,
            reasoning_effort=self.config.reasoning_effort,
            response_format={"type": "json_schema", "json_schema": schema} if request.schema else None,
            tools=[as_function(tool) for tool in request.tools],
            **{self.cap_field: self.config.max_output_tokens},
        )

    def read(self, body: dict[str, Any]) -> Reply:
        completion = self.parsed(body, _Completion)
        message, ending = completion.choices[0].message, completion.choices[0].finish_reason
        if message.refusal or ending == "content_filter":
            raise self.withheld(message.refusal or "content_filter")
        content = message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
        usage = completion.usage or _Usage()
        cached = dig(usage.prompt_tokens_details, "cached_tokens") or dig(completion.timings, "cache_n")
        input_tokens, output_tokens = with_cached(usage.prompt_tokens, cached), usage.completion_tokens
        # Some services count thinking only in the total.
        if usage.total_tokens and input_tokens:
            output_tokens = max(output_tokens or 0, usage.total_tokens - input_tokens)
        calls = message.tool_calls or []
        return Reply(
            text=text,
            reasoning=message.reasoning or message.reasoning_content,
            tool_calls=function_calls(calls),
            ending=_ending(completion.choices[0], text),
            served_model=completion.model,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            echo=[given(tool_calls=calls, reasoning_details=message.reasoning_details)] if calls else None,
        )


def _ending(choice: _Choice, text: str) -> str | None:
    if choice.error:
        return "error"
    if is_a_limit(native := str(choice.native_finish_reason)):
        return native
    # A null means "still being written", but some servers send nothing else.
    if choice.finish_reason is None and not (choice.message.tool_calls or ends_plainly(split_reasoning(text)[0])):
        return "unfinished"
    return choice.finish_reason


def as_function(tool: Tool) -> dict[str, Any]:
    return {"type": "function", "function": vars(tool)}


def function_calls(calls: list[dict[str, Any]]) -> list[ToolCall]:
    return [
        ToolCall(
            str(call.get("id") or f"call_{at}"),
            str(dig(call, "function", "name")),
            json_text(dig(call, "function", "arguments")),
        )
        for at, call in enumerate(calls)
    ]


def _message(turn: Turn) -> dict[str, Any]:
    if turn.role == "tool":
        return {"role": "tool", "tool_call_id": turn.tool_calls[0].id, "content": turn.text}
    # Gemini wants its own fields of a call back, and OpenRouter the reasoning that led to it.
    (echo,) = turn.echo or [{"tool_calls": [{}] * len(turn.tool_calls)}]
    calls = [
        {**original, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call, original in zip(turn.tool_calls, echo["tool_calls"], strict=True)
    ]
    # A text-only model's chat template may not take a list.
    content = [_content_part(part) for part in turn.parts] if turn.images else turn.text
    return given(role=turn.role, content=content, tool_calls=calls, reasoning_details=echo.get("reasoning_details"))


def _content_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.data_url}}
