"""Anthropic's Messages, with what the questions share marked for its prompt cache."""

import re
from typing import Any
from urllib.parse import quote

import msgspec

from qverdict.models.exchange import Image, Request, ServerFacts, Turn
from qverdict.models.served import ServedModel, dig, given, json_object, json_text, positive
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply, ToolCall

# Claude 4.7 and later take no sampling parameters.
_TAKES_TEMPERATURE = re.compile(r"claude-3|claude-[a-z]+-4(-[0-6])?(-[0-9]{8}|-latest|@[0-9]{8})?$")


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(msgspec.Struct):
    content: list[_Block]
    stop_reason: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class Anthropic(ServedModel):
    """A model behind Anthropic's Messages API."""

    def __init__(self, config: ModelConfig) -> None:
        self._version = "" if config.endpoint.endswith("/v1") else "v1/"
        self.path = f"{self._version}messages"
        super().__init__(config, "x-api-key", **{"anthropic-version": "2023-06-01"})

    def takes_temperature(self) -> bool:
        return bool(_TAKES_TEMPERATURE.search(self.config.model))

    def describe(self) -> ServerFacts:
        facts = self.connection.probe(f"{self._version}models/{quote(self.config.model, safe='')}")
        return ServerFacts(context_window=positive(dig(facts, "max_input_tokens")))

    def payload(self, request: Request, temperature: float | None) -> dict[str, Any]:
        messages: list[dict[str, Any]] = []
        for turn in request.turns:
            role = "assistant" if turn.role == "assistant" else "user"
            # The results of one turn's tool calls belong in one message.
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += _blocks(turn)
        schema = {"type": "json_schema", "schema": request.schema} if request.schema else None
        effort = self.config.reasoning_effort
        return given(
            model=self.config.model,
            max_tokens=self.config.max_output_tokens,
            system=request.system,
            messages=messages,
            temperature=temperature,
            # Its efforts run from low to max. Not to think at all is a field of its own.
            thinking={"type": "disabled"} if effort == "none" else None,
            output_config=given(effort=None if effort == "none" else effort, format=schema) or None,
            tools=[{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools],
        )

    def read(self, body: dict[str, Any]) -> Reply:
        message = self.parsed(body, _Message)
        if message.stop_reason == "refusal":
            raise self.withheld("refusal")
        usage = message.usage or _Usage()
        # Unlike OpenAI's, this count leaves out what the cache holds.
        inputs = (usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens)
        calls = [
            ToolCall(block.id, block.name, json_text(block.input))
            for block in message.content
            if block.type == "tool_use"
        ]
        return Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            reasoning="".join(block.thinking for block in message.content),
            tool_calls=calls,
            ending=message.stop_reason or "unfinished",
            served_model=message.model,
            input_tokens=sum(filter(None, inputs)) or None,
            output_tokens=usage.output_tokens,
            echo=body["content"] if calls else None,
        )


def _blocks(turn: Turn) -> list[dict[str, Any]]:
    if turn.role == "tool":
        return [{"type": "tool_result", "tool_use_id": turn.tool_calls[0].id, "content": turn.text}]
    # Thinking must come back as it was, with its signature.
    if turn.echo:
        return list(turn.echo)
    blocks = [_block(part) for part in turn.parts if part]
    images = [block for block in blocks if block["type"] == "image"]
    # Zero-shot questions share the figure that leads them. In-context ones end with it, and share the examples.
    if shared := images[:-1] if images and blocks[-1] is images[-1] else images:
        shared[-1]["cache_control"] = {"type": "ephemeral"}
    return blocks + [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": json_object(c.arguments)} for c in turn.tool_calls
    ]


def _block(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.base64}}
