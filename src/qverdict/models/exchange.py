"""What every provider takes and gives."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import msgspec

from qverdict.config import ModelConfig


@dataclass(frozen=True)
class Image:
    name: str  # content name
    data: bytes

    @property
    def media_type(self) -> str:
        return "image/jpeg" if self.name.endswith(".jpg") else "image/png"

    @cached_property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Request:
    question: str
    parts: Sequence[str | Image]
    subject: Image  # the image among the parts that is being judged


class Reply(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    text: str
    reasoning: str | None = None
    cut_off: bool = False
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Server:
    """What a server says of itself, where it says anything."""

    slots: int | None = None
    context_window: int | None = None


class CallFailed(Exception):
    """This request got no reply. Others still may."""


class CannotContinue(CallFailed):
    """No request can succeed until the user mends something."""


class Model(Protocol):
    config: ModelConfig

    def connect(self) -> Server:
        """Raises Refusal if the model cannot be used. Costs nothing."""

    def ask(self, request: Request) -> Reply:
        """Called from several threads at once."""

    def close(self) -> None: ...
