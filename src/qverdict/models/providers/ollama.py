"""Ollama's own API, the only one of its two on which the window can be set and truncation refused."""

import re
from typing import Any

import msgspec

from qverdict.core.errors import Refusal
from qverdict.models.exchange import PromptTooLong, Request, ServerFacts, Turn
from qverdict.models.providers.openai_compatible import as_function, function_calls
from qverdict.models.served import ServedModel, dig, given, json_object, positive, with_cached
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply

# Ollama's own default can be as low as 4,096.
_DEFAULT_WINDOW = 16384


class _Message(msgspec.Struct):
    content: str = ""
    thinking: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Chat(msgspec.Struct):
    message: _Message
    model: str | None = None
    done: bool = True
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    prompt_eval_cached_count: int | None = None
    eval_count: int | None = None


class Ollama(ServedModel):
    """A model behind Ollama's own API."""

    def __init__(self, config: ModelConfig) -> None:
        self._api = "../api/" if config.endpoint.endswith(("/v1", "/api")) else "api/"
        self.path = f"{self._api}chat"
        self._window = config.context_window or _DEFAULT_WINDOW
        super().__init__(config)
        if re.search(r"[:-]cloud$", config.model):
            self._refuse_if_remote()

    def describe(self) -> ServerFacts:
        facts = self.connection.probe(f"{self._api}show", {"model": self.config.model})
        if dig(facts, "remote_host"):
            self._refuse_if_remote()
        about = dig(facts, "model_info")
        # Ollama silently lowers a window to what the model was trained for.
        for name, value in about.items() if isinstance(about, dict) else ():
            if re.fullmatch(r"[^.]+\.context_length", name) and positive(value):
                self._window = min(self._window, value)
        abilities = dig(facts, "capabilities")
        return ServerFacts(None, self._window, "vision" in abilities if isinstance(abilities, list) else None)

    def payload(self, request: Request, temperature: float | None) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system else []
        effort = self.config.reasoning_effort
        return given(
            model=self.config.model,
            messages=system + [message for turn in request.turns for message in _messages(turn)],
            options=given(num_ctx=self._window, num_predict=self.config.max_output_tokens, temperature=temperature),
            think=False if effort == "none" else effort,
            format=request.schema,
            tools=[as_function(tool) for tool in request.tools],
            stream=False,
            truncate=False,
            shift=False,
        )

    def read(self, body: dict[str, Any]) -> Reply:
        chat = self.parsed(body, _Chat)
        # A release from before `truncate` ignores it.
        if (chat.prompt_eval_count or 0) >= self._window:
            raise PromptTooLong(
                f"the prompt filled the window of {self._window:,} tokens and was cut. Raise `context_window`."
            )
        return Reply(
            text=chat.message.content,
            reasoning=chat.message.thinking,
            tool_calls=function_calls(chat.message.tool_calls or []),
            ending=chat.done_reason if chat.done else "unfinished",
            served_model=chat.model,
            input_tokens=with_cached(chat.prompt_eval_count, chat.prompt_eval_cached_count),
            output_tokens=chat.eval_count,
        )

    def _refuse_if_remote(self) -> None:
        if not self.config.allow_remote:
            raise Refusal(
                f"Ollama passes {self.config.model} on to a remote server. To allow that, pass --allow-remote."
            )


def _messages(turn: Turn) -> list[dict[str, Any]]:
    if turn.role == "tool":
        return [{"role": "tool", "tool_name": turn.tool_calls[0].name, "content": turn.text}]
    if not turn.images:
        calls = [
            {"function": {"name": call.name, "arguments": json_object(call.arguments)}} for call in turn.tool_calls
        ]
        return [given(role=turn.role, content=turn.text, tool_calls=calls)]
    # A message's images go before its text, so each image starts one. That also keeps two of one size from merging.
    messages: list[dict[str, Any]] = []
    for part in turn.parts:
        if not isinstance(part, str):
            messages.append({"role": turn.role, "content": "", "images": [part.base64]})
        elif messages and not messages[-1]["content"]:
            messages[-1]["content"] = part
        else:
            messages.append({"role": turn.role, "content": part})
    return messages
