"""What every provider takes and gives, and the ways in which a call fails."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from qverdict.records.lesson import Lesson
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Obstacle, Reply, Subject, ToolCall
from qverdict.records.task_result import Figure


@dataclass(frozen=True)
class Image:
    """An image in a request."""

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


@dataclass(frozen=True)
class Tool:
    """A function that a model may call."""

    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


@dataclass(frozen=True)
class Turn:
    """One message of a conversation."""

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
    """What a model is asked, in a form that every provider can send."""

    turns: Sequence[Turn]
    system: str | None = None
    schema: dict[str, Any] | None = None  # a JSON schema to hold the answer to
    tools: Sequence[Tool] = ()
    # The built-in judges read these, and no text.
    question: str = ""
    subject: Image | None = None
    subject_key: str = ""

    @property
    def texts(self) -> list[str]:
        return [self.system or "", *(turn.text for turn in self.turns)]


@dataclass(frozen=True)
class ServerFacts:
    """What a server says of itself, where it says anything."""

    slots: int | None = None
    context_window: int | None = None
    sees_images: bool | None = None


class CallFailed(Exception):
    """A request that got no reply. Others still may."""

    obstacle: Obstacle | None = None


class Rejected(CallFailed):
    """A request whose form the server found fault with."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self.complaint = complaint  # the server's own words, in lower case


class PromptTooLong(CallFailed):
    """A request that does not fit the server's context window."""

    obstacle = "window"


class SpoiltReply(CallFailed):
    """A reply that the server broke off, or whose prompt it cut. It says nothing of the model."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply
        self.obstacle = "window" if reply.is_prompt_cut else None


class CannotContinue(CallFailed):
    """A fault after which no request can succeed until the user mends something."""


class TooManyImages(CannotContinue):
    """The server limits the images of one request, and this one has more."""


class BadSetting(CannotContinue):
    """A fault in a setting that is a part of every request."""

    obstacle = "setting"

    def __init__(self, message: str, setting: str) -> None:
        super().__init__(message)
        self.setting = setting


class Model(Protocol):
    """What every provider implements."""

    config: ModelConfig

    def connect(self, *, needs_vision: bool = True) -> ServerFacts:
        """Asks the server about itself, which costs nothing. Raises Refusal if the model cannot be used."""

    def ask(self, request: Request) -> Reply:
        """Makes one call. Several threads call this at once."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Exemplar:
    """A labelled image, with the answers that the baseline gives for figures like it."""

    image: Image
    answers: Mapping[str, str]  # by question


@dataclass(frozen=True)
class Teaching:
    """What the learned judge learns from, and what it will be asked about."""

    lessons: Sequence[Lesson]
    subjects: Sequence[Subject]
    read: Callable[[Figure], bytes]
    local_folder: Path
    is_validated: bool = True  # which takes most of the time when one figure is judged
