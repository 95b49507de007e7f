"""What every provider over HTTP shares. A provider says how a request is written, and how a reply is read."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

import msgspec

from qverdict.core.errors import Refusal
from qverdict.models.chat_templates import without_template
from qverdict.models.connection import Connection
from qverdict.models.exchange import CallFailed, Rejected, Request, ServerFacts
from qverdict.models.server_errors import blaming_a_setting, takes_no_temperature
from qverdict.models.wholeness import with_its_ending
from qverdict.records.model_config import ModelConfig, merged_fields
from qverdict.records.run import Reply, ToolCall

T = TypeVar("T")

_LONGEST_ENDING = 40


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
        if takes_no_temperature(complaint, self.config.temperature):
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
            body = self._body(request, temperature)
            try:
                return self._tidied(self.read(self.connection.post(self._url, body)), temperature)
            except Rejected as rejection:
                self.adapt(rejection.complaint)
                if self.body_of(request) == body:
                    raise blaming_a_setting(rejection, self.config, request) from None

    def body_of(self, request: Request) -> dict[str, Any]:
        """What `ask` would send, for a batch file."""
        return self._body(request, self._temperature())

    def reply_in(self, body: dict[str, Any]) -> Reply:
        """What `ask` would make of a server's body, from a batch file."""
        return self._tidied(self.read(body), self._temperature())

    def _body(self, request: Request, temperature: float | None) -> dict[str, Any]:
        return merged_fields(self.config.extra_body, self.payload(request, temperature))

    def _tidied(self, reply: Reply, temperature: float | None) -> Reply:
        redact = self.connection.redact
        reply = msgspec.structs.replace(
            reply,
            text=redact(reply.text),
            reasoning=reply.reasoning and redact(reply.reasoning),
            tool_calls=[ToolCall(*map(redact, (call.id, call.name, call.arguments))) for call in reply.tool_calls],
            ending=redact(reply.ending or "")[:_LONGEST_ENDING] or None,
            served_model=reply.served_model and redact(reply.served_model),
            at_default_temperature=temperature is None,
        )
        return with_its_ending(without_template(reply), self.config)

    def close(self) -> None:
        self.connection.close()

    def parsed(self, body: dict[str, Any], kind: type[T]) -> T:
        try:
            return msgspec.convert(body, kind, strict=False)
        except msgspec.ValidationError as error:
            said = self.connection.redact(str(error))
            cure = "If all do, mend `provider` or `base_url` for a new run."
            raise CallFailed(f"the reply has an unknown shape ({said}). {cure}") from error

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


def with_cached(counted: int | None, cached: Any) -> int | None:
    """A prompt's tokens. The cached ones are usually a part of the count, but cannot be where they outnumber it."""
    cached = positive(cached) or 0
    return (counted or 0) + cached if cached > (counted or 0) else counted


def json_object(arguments: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


def json_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments or {}).decode()
