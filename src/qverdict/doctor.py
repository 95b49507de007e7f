"""`doctor`: checks Git, the config and each model, and says how to mend what is wrong."""

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import PIL.Image

from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.errors import Refusal
from qverdict.git import Git
from qverdict.models.exchange import CallFailed, Image, Model, Request, Server, Turn
from qverdict.models.providers import open_model
from qverdict.models.tokens.estimating import Estimator
from qverdict.store.branch import RunsBranch
from qverdict.task_names import misplaced_warning
from qverdict.wording import counted
from qverdict.workspace import Workspace

_OLDEST_GIT = (2, 30)
_QUESTION = "What colour is this image? Answer with one word."


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Literal["ok", "warning", "problem"]
    text: str


def examine(folder: Path, only_model: str | None, *, allow_remote: bool) -> Iterator[Finding]:
    git = Git(folder)
    version = ".".join(map(str, git.version))
    if git.version < _OLDEST_GIT:
        yield Finding(
            "Git", "problem", f"Version {version} is too old. Install {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later."
        )
    elif git.identity:
        yield Finding("Git", "warning", "It has no identity, so commits are by qverdict. Set user.name and user.email.")
    else:
        yield Finding("Git", "ok", f"Version {version}.")
    try:
        workspace = Workspace.around(folder)
        RunsBranch(workspace).check_can_commit(and_push=False)
    except Refusal as refusal:
        yield Finding("Workspace", "problem", str(refusal))
        return
    if misplaced := misplaced_warning(workspace.root):
        yield Finding("Workspace", "warning", misplaced)
    config = workspace.config
    models = [model for model in ([config.model(only_model)] if only_model else config.models) if not model.is_baseline]
    if models:
        yield Finding(CONFIG_FILE, "ok", f"{counted(len(models), 'model')} to check.")
    else:
        yield Finding(
            CONFIG_FILE, "warning", "There is only the baseline. Add a [[models]] entry to judge with a model."
        )
    for entry in models:
        allowed = msgspec.structs.replace(entry, allow_remote=entry.allow_remote or allow_remote)
        is_only_planner = entry.name == config.planner and entry is not config.models[0]
        try:
            Estimator(entry, workspace.root)
            with closing(open_model(allowed)) as model:
                server = model.connect(needs_vision=not is_only_planner)
                yield _answers(model) if is_only_planner else _sees_images(model)
                yield from _settings(entry, server)
        except (Refusal, CallFailed) as failure:
            yield Finding(entry.name, "problem", str(failure))


def _answers(model: Model) -> Finding:
    model.ask(Request([Turn("user", ["Say OK."])]))
    return Finding(model.config.name, "ok", "It answers.")


def _sees_images(model: Model) -> Finding:
    """By its answer, or else by whether the image is counted: a small model can see a colour and misname it."""
    name, picture = model.config.name, io.BytesIO()
    PIL.Image.new("RGB", (224, 224), (0, 160, 0)).save(picture, "PNG")
    seen = model.ask(Request([Turn("user", [Image("green.png", picture.getvalue()), _QUESTION])]))

    def tokens(text: str) -> int:
        return model.ask(Request([Turn("user", [text])])).input_tokens or 0

    if "green" in seen.text.lower() or (seen.input_tokens or 0) > (without := tokens(_QUESTION)) + 2:
        return Finding(name, "ok", f"It answers at {model.config.endpoint}, and sees images.")
    if tokens(f"{_QUESTION} " * 5) > without:
        return Finding(
            name, "problem", "The server drops images without a word. Serve a vision model, with its projector."
        )
    return Finding(name, "warning", "It answers, but nothing shows that it sees images. Read a run's first answers.")


def _settings(entry: ModelConfig, server: Server) -> Iterator[Finding]:
    name, real, declared = entry.name, server.context_window, entry.context_window
    if real and declared and declared > real:
        yield Finding(
            name,
            "problem",
            f"Its real window is {real:,} tokens, not {declared:,}. Lower `context_window`, or serve more.",
        )
    elif real or declared:
        yield Finding(
            name, "ok", f"Its window is {real or declared:,} tokens, by {'the server' if real else CONFIG_FILE}."
        )
    else:
        yield Finding(
            name, "warning", "The server does not tell its window. Set `context_window` to see how full it gets."
        )
    if server.slots:
        at_once = min(server.slots, entry.concurrency)
        yield Finding(name, "ok", f"It has {counted(server.slots, 'slot')}, so {counted(at_once, 'figure')} at a time.")
    if not entry.revision:
        yield Finding(name, "warning", "No answer is reused between runs. Set `revision` if the weights stay the same.")
