"""OpenAI, by Chat Completions or by Responses. Both are told to store nothing."""

import re
from typing import Any

import msgspec

from qverdict.models.exchange import CallFailed, Image, Request, ServerFacts, Turn
from qverdict.models.providers.openai_compatible import OpenAICompatible
from qverdict.models.served import ServedModel, dig, given, with_cached
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply, ToolCall

_REASONS_ONLY_IF_ASKED = re.compile(r"gpt-5\.[124](-mini|-nano)?(-[0-9-]+)?")


def open_openai(config: ModelConfig) -> ServedModel:
    return _Responses(config) if config.api_style == "responses" else _Chat(config)


class _AtOpenAI(ServedModel):
    def takes_temperature(self) -> bool:
        """A model that reasons takes only its default."""
        if re.match(r"o[0-9]", self.config.model):
            return False
        if self.config.reasoning_effort:
            return self.config.reasoning_effort == "none"
        return bool(_REASONS_ONLY_IF_ASKED.fullmatch(self.config.model)) or not re.match(
            r"gpt-[5-9]", self.config.model
        )

    def describe(self) -> ServerFacts:
        # It tells nothing of a model, but this shows that it can be reached.
        self.connection.probe("models")
        return ServerFacts()


class _Chat(_AtOpenAI, OpenAICompatible):
    cap_field = "max_completion_tokens"

    def payload(self, request: Request, temperature: float | None) -> dict[str, Any]:
        return {**super().payload(request, temperature), "store": False}


class _Part(msgspec.Struct):
    type: str = ""
    text: str = ""
    refusal: str = ""


class _Item(msgspec.Struct):
    type: str
    status: str | None = None
    phase: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    encrypted_content: str | None = None


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    input_tokens_details: Any = None
    output_tokens: int | None = None


class _Response(msgspec.Struct):
    output: list[_Item]
    status: str = "completed"
    incomplete_details: Any = None
    model: str | None = None
    usage: _Usage | None = None


class _Responses(_AtOpenAI):
    path = "responses"

    def payload(self, request: Request, temperature: float | None) -> dict[str, Any]:
        schema = {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": True}
        return given(
            model=self.config.model,
            instructions=request.system,
            input=[item for turn in request.turns for item in _items(turn)],
            max_output_tokens=self.config.max_output_tokens,
            temperature=temperature,
            reasoning=self.config.reasoning_effort and {"effort": self.config.reasoning_effort},
            text={"format": schema} if request.schema else None,
            tools=[{"type": "function", **vars(tool), "strict": False} for tool in request.tools],
            store=False,
        )

    def read(self, body: dict[str, Any]) -> Reply:
        response = self.parsed(body, _Response)
        messages = [item for item in response.output if item.type == "message"]
        # Where one message is marked as the answer, no other is a part of it.
        answers = [item for item in messages if item.phase == "final_answer"]
        answers = answers or [item for item in messages if item.phase != "commentary"]
        asides = [item for item in response.output if item.type in ("reasoning", "message") and item not in answers]
        refusal = "".join(part.refusal for item in messages for part in item.content or [])
        if refusal or dig(response.incomplete_details, "reason") == "content_filter":
            raise self.withheld(refusal or "content_filter")
        if response.status not in ("completed", "incomplete"):
            raise CallFailed(f"the response ended as {response.status[:40]}.")
        usage = response.usage or _Usage()
        calls = [ToolCall(i.call_id, i.name, i.arguments) for i in response.output if i.type == "function_call"]
        # Nothing is stored, so reasoning that came without its content cannot be named again.
        can_echo = all(item.encrypted_content for item in response.output if item.type == "reasoning")
        return Reply(
            text="\n\n".join("".join(part.text for part in item.content or []) for item in answers),
            reasoning="\n".join(part.text for item in asides for part in item.content or item.summary or []),
            tool_calls=calls,
            ending=_ending(response),
            served_model=response.model,
            input_tokens=with_cached(usage.input_tokens, dig(usage.input_tokens_details, "cached_tokens")),
            output_tokens=usage.output_tokens,
            echo=[_without_nulls(item) for item in body["output"]] if calls and can_echo else None,
        )


def _without_nulls(item: dict[str, Any]) -> dict[str, Any]:
    """Unlike `given`, this keeps an empty list: reasoning must have its `summary`."""
    return {name: value for name, value in item.items() if value is not None}


def _ending(response: _Response) -> str:
    if reason := dig(response.incomplete_details, "reason"):
        return str(reason)
    statuses = [response.status, *(item.status for item in response.output if item.type == "message")]
    return next((status for status in statuses if status and status != "completed"), "completed")


def _items(turn: Turn) -> list[dict[str, Any]]:
    if turn.role == "tool":
        return [{"type": "function_call_output", "call_id": turn.tool_calls[0].id, "output": turn.text}]
    if turn.role == "user":
        return [{"role": "user", "content": [_input_part(part) for part in turn.parts]}]
    # Reasoning must come back before the call that it led to, and a message with its phase.
    if turn.echo:
        return list(turn.echo)
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in turn.tool_calls
    ]
    return [{"role": "assistant", "content": turn.text}, *calls] if turn.text else calls


def _input_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": part.data_url, "detail": "auto"}
