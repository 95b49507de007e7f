"""All of `doctor`'s checks, with those of Git, the config and each model."""

import io
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import PIL.Image

from qverdict.core.errors import NotFetched, Refusal
from qverdict.core.files import size_of
from qverdict.core.layout import CONFIG_FILE, RUNS, TASK_RESULTS
from qverdict.core.lfs_pointers import POINTER_BYTES, unless_a_pointer
from qverdict.core.wording import counted, listed
from qverdict.doctor.actions_setup import examine_workflows
from qverdict.doctor.diagnosis import DoctorFinding
from qverdict.figures import IMAGE_SUFFIXES
from qverdict.history import History
from qverdict.models.caller import Caller
from qverdict.models.exchange import CallFailed, Image, Request, ServerFacts, Turn
from qverdict.models.tokens.prompt_counts import past_the_cache
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply
from qverdict.results.uncommitted_figures import uncommitted_figure_warnings
from qverdict.second_opinions import unknown_image_model_tasks
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store
from qverdict.workspace.checkout import DEFAULT_BRANCH_SETTING, Workspace
from qverdict.workspace.git import Git
from qverdict.workspace.knowledge_folder import misplaced_warning

_OLDEST_GIT = (2, 30)
_QUESTION = "What colour is this image? Answer with one word."


def examine(folder: Path, only_model: str | None, *, allow_remote: bool) -> Iterator[DoctorFinding]:
    git = Git(folder)
    version = ".".join(map(str, git.version))
    if git.version < _OLDEST_GIT:
        yield DoctorFinding(
            "Git", "problem", f"Version {version} is too old. Install {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later."
        )
    elif git.identity:
        yield DoctorFinding(
            "Git", "warning", "It has no identity, so commits are by qverdict. Set user.name and user.email."
        )
    else:
        yield DoctorFinding("Git", "ok", f"Version {version}.")
    try:
        workspace = Workspace.around(folder)
        store = Store(workspace)
        store.branch.check_can_record(and_push=False)
    except Refusal as refusal:
        yield DoctorFinding("Workspace", "problem", str(refusal))
        return
    if misplaced := misplaced_warning(workspace.root, workspace.config.knowledge_folder):
        yield DoctorFinding("Workspace", "warning", misplaced)
    yield from _record(workspace, store)
    yield from _figures(workspace)
    yield from examine_workflows(workspace)
    yield from (DoctorFinding(CONFIG_FILE, "warning", note) for note in unknown_image_model_tasks(History(workspace)))
    config = workspace.config
    models = [model for model in ([config.model(only_model)] if only_model else config.models) if not model.is_built_in]
    if models:
        yield DoctorFinding(CONFIG_FILE, "ok", f"{counted(len(models), 'model')} to check.")
    elif all(model.is_built_in for model in config.models):
        yield DoctorFinding(
            CONFIG_FILE,
            "warning",
            "Only the built-in judges are here. Add a [[models]] entry to judge with a model.",
        )
    for entry in models:
        is_only_planner = entry.name == config.planner and entry is not config.models[0]
        try:
            with closing(Caller(entry.allowing_remote(allow_remote), workspace.root)) as model:
                model.connect(needs_vision=not is_only_planner)
                yield _answers(model) if is_only_planner else _sees_images(model)
                yield from _settings(entry, model.server)
        except (Refusal, CallFailed) as failure:
            yield DoctorFinding(entry.name, "problem", str(failure))


def _record(workspace: Workspace, store: Store) -> Iterator[DoctorFinding]:
    if (default := workspace.default_branch).known_by == "guess" and len(workspace.git.branches()) > 1:
        cure = f"Name it: `git config {DEFAULT_BRANCH_SETTING} NAME`."
        yield DoctorFinding("Record", "warning", f"The default branch is not known, so {default.name} is taken. {cure}")
    for branch, entries in store.left_on_branches().items():
        runs = sorted({folder.id for entry in entries if (folder := RunFolder.holding(entry.path))})
        what = f"the {'run' if len(runs) == 1 else 'runs'} {listed(runs)}" if runs else "some verdicts or notes"
        yield DoctorFinding("Record", "warning", f"Only {branch} has {what}. Run `qverdict sync` before you delete it.")
    for text in (*map(str, store.holds.standing().values()), *store.branch.rest_of_the_move()):
        yield DoctorFinding("Record", "warning", text)


def _figures(workspace: Workspace) -> Iterator[DoctorFinding]:
    yield from (DoctorFinding("Figures", "warning", text) for text in uncommitted_figure_warnings(workspace))
    for folder in (TASK_RESULTS, RUNS):
        try:
            for file in (workspace.root / folder).rglob("*"):
                if file.suffix.lower() in IMAGE_SUFFIXES and 0 < size_of(file) < POINTER_BYTES:
                    unless_a_pointer(file.read_bytes(), workspace.relative(file))
        except NotFetched as error:
            yield DoctorFinding("Figures", "problem", str(error))


def _answers(model: Caller) -> DoctorFinding:
    model.ask(Request([Turn("user", ["Say OK."])]))
    return DoctorFinding(model.config.name, "ok", "It answers.")


def _sees_images(model: Caller) -> DoctorFinding:
    """Checks that a model sees images.

    By its answer, or else by whether the image is counted: a small model can see a colour and misname it.
    """
    name, picture = model.config.name, io.BytesIO()
    PIL.Image.new("RGB", (224, 224), (0, 160, 0)).save(picture, "PNG")

    def ask(*parts: str | Image) -> Reply:
        # Some servers count only what they have not cached.
        return model.ask(past_the_cache(Request([Turn("user", parts)])))

    def tokens(text: str) -> int:
        return ask(text).input_tokens or 0

    seen = ask(Image("green.png", picture.getvalue()), _QUESTION)
    if "green" in seen.text.lower() or (seen.input_tokens or 0) > (without := tokens(_QUESTION)) + 2:
        return DoctorFinding(name, "ok", f"It answers at {model.config.endpoint}, and sees images.")
    if tokens(f"{_QUESTION} " * 5) > without:
        return DoctorFinding(
            name, "problem", "The server drops images without a word. Serve a vision model, with its projector."
        )
    return DoctorFinding(
        name, "warning", "It answers, but nothing shows that it sees images. Read a run's first answers."
    )


def _settings(entry: ModelConfig, server: ServerFacts) -> Iterator[DoctorFinding]:
    name, real, declared = entry.name, server.context_window, entry.context_window
    if real and declared and declared > real:
        yield DoctorFinding(
            name,
            "problem",
            f"Its real window is {real:,} tokens, not {declared:,}. Lower `context_window`, or serve more.",
        )
    elif real or declared:
        yield DoctorFinding(
            name, "ok", f"Its window is {real or declared:,} tokens, by {'the server' if real else CONFIG_FILE}."
        )
    else:
        yield DoctorFinding(
            name, "warning", "The server does not tell its window. Set `context_window` to see how full it gets."
        )
    if server.slots:
        at_once = min(server.slots, entry.concurrency)
        yield DoctorFinding(
            name, "ok", f"It has {counted(server.slots, 'slot')}, so {counted(at_once, 'figure')} at a time."
        )
    if not entry.revision:
        yield DoctorFinding(
            name, "warning", "No answer is reused between runs. Set `revision` if the weights stay the same."
        )
