"""What every provider takes and gives."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import msgspec

from qverdict.config import ModelConfig


@dataclass(frozen=True)
class Image:
    name: str  # content name
    data: bytes

    @property
    def media_type(self) -> str:
        return "image/jpeg" if self.name.endswith(".jpg") else "image/png"

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()

    @cached_property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class ToolCall(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: str  # JSON, as the model wrote it


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant", "tool"]
    parts: Sequence[str | Image]
    tool_calls: Sequence[ToolCall] = ()  # those that an assistant made, or the one that a tool answers
    echo: Any = None  # from the reply that this turn repeats

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))


@dataclass(frozen=True)
class Request:
    turns: Sequence[Turn]
    system: str | None = None
    schema: dict[str, Any] | None = None  # a JSON schema to hold the answer to
    tools: Sequence[Tool] = ()
    # The baseline reads these two, and no text.
    question: str = ""
    subject: Image | None = None


class Reply(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    text: str
    reasoning: str | None = None
    tool_calls: list[ToolCall] = []
    cut_off: bool = False
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    at_default_temperature: bool = False  # the model takes no other
    echo: Any = None  # with tool calls: what the provider wants back in the next request


@dataclass(frozen=True)
class Server:
    """What a server says of itself, where it says anything."""

    slots: int | None = None
    context_window: int | None = None
    sees_images: bool | None = None


class CallFailed(Exception):
    """This request got no reply. Others still may."""


class Rejected(CallFailed):
    """The server found fault with the request's form."""


class CannotContinue(CallFailed):
    """No request can succeed until the user mends something."""


class Model(Protocol):
    config: ModelConfig

    def connect(self, *, needs_vision: bool = True) -> Server:
        """Raises Refusal if the model cannot be used. Costs nothing."""

    def ask(self, request: Request) -> Reply:
        """Called from several threads at once."""

    def close(self) -> None: ...
