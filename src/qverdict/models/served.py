"""What every provider over HTTP shares. A provider says how a request is written, and how a reply is read."""

import re
from abc import ABC, abstractmethod
from typing import Any, TypeVar

import msgspec

from qverdict.core.errors import Refusal
from qverdict.models.connection import Connection
from qverdict.models.exchange import CallFailed, Rejected, Request, ServerFacts
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply, ToolCall

T = TypeVar("T")

_OPENING = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[THINK\]", re.IGNORECASE)
_CLOSING = re.compile(r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]", re.IGNORECASE)


class ServedModel(ABC):
    """The base of every provider over HTTP. It brings retries, the remote guard and the masking of keys."""

    path: str

    def __init__(self, config: ModelConfig, key_header: str = "Authorization", **headers: str) -> None:
        self.config = config
        self.connection = Connection(config, key_header, headers)
        self._url = self.connection.url(self.path)
        self._sends_temperature = self.takes_temperature()

    @abstractmethod
    def describe(self) -> ServerFacts: ...

    @abstractmethod
    def payload(self, request: Request, temperature: float | None) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, body: dict[str, Any]) -> Reply: ...

    def takes_temperature(self) -> bool:
        return True

    def adapt(self, complaint: str) -> None:
        """Learn from a rejection which form this model takes."""
        if "temperature" in complaint:
            self._sends_temperature = False

    def connect(self, *, needs_vision: bool = True) -> ServerFacts:
        server = self.describe()
        if needs_vision and server.sees_images is False:
            raise Refusal(
                f"The model {self.config.name} cannot see images. "
                "Serve a vision model; llama-server also needs --mmproj."
            )
        return server

    def ask(self, request: Request) -> Reply:
        while True:
            temperature = self._temperature()
            payload = self.payload(request, temperature)
            try:
                reply = self.read(self.connection.post(self._url, payload))
                break
            except Rejected as rejection:
                self.adapt(rejection.complaint.lower())
                if self.payload(request, self._temperature()) == payload:
                    raise
        redact = self.connection.redact
        text, inline_reasoning = split_reasoning(redact(reply.text))
        return msgspec.structs.replace(
            reply,
            text=text,
            reasoning=redact(reply.reasoning or inline_reasoning) or None,
            tool_calls=[ToolCall(*map(redact, (call.id, call.name, call.arguments))) for call in reply.tool_calls],
            served_model=reply.served_model and redact(reply.served_model),
            at_default_temperature=temperature is None,
        )

    def close(self) -> None:
        self.connection.close()

    def parsed(self, body: dict[str, Any], kind: type[T]) -> T:
        try:
            return msgspec.convert(body, kind, strict=False)
        except msgspec.ValidationError as error:
            said = self.connection.redact(str(error))
            raise CallFailed(f"the reply has an unknown shape ({said}). Check `provider` and `base_url`.") from error

    def withheld(self, why: str) -> CallFailed:
        return CallFailed(f"the server withheld the answer: {self.connection.redact(why)[:300]}")

    def _temperature(self) -> float | None:
        return self.config.temperature if self._sends_temperature else None


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are set, since some services reject a null."""
    return {name: value for name, value in fields.items() if value is not None and value != []}


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def positive(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def json_object(arguments: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


def json_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments or {}).decode()


def split_reasoning(content: str) -> tuple[str, str]:
    """The answer and the thinking. Some templates open the tag themselves, and a cut-off reply never closes it."""
    *closed, last = _CLOSING.split(content)
    answer, thoughts = [], []
    for piece in closed:
        before, *inside = _OPENING.split(piece)
        if inside:
            answer.append(before)
            thoughts += inside
        else:
            thoughts.append(before)
    before, *unclosed = _OPENING.split(last)
    return "".join([*answer, before]), "\n".join(thoughts + unclosed).strip()
