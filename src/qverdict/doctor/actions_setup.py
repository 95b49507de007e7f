"""What would stop the GitHub workflows, as far as a clone shows it. These are warnings: a lab may not use them."""

from collections.abc import Iterator

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE, RUNS, TASK_RESULTS
from qverdict.core.wording import listed
from qverdict.doctor.diagnosis import DoctorFinding
from qverdict.models.remote import check_is_allowed
from qverdict.records.model_config import ModelConfig
from qverdict.results.result_files import ResultFiles
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.workflow_files import (
    UPDATE_CURE,
    can_be_a_secret,
    updates_for,
    wheels_in,
    workflow_texts,
)

_FREE_ARTIFACT_MEGABYTES = 500


def examine_workflows(workspace: Workspace) -> Iterator[DoctorFinding]:
    root, config = workspace.root, workspace.config
    if not (workflows := [name for name in workflow_texts() if (root / name).is_file()]):
        return
    warnings = [*_files(workspace, workflows), *_size(workspace)]
    needs = []
    try:
        model = config.model(config.github.model)
    except Refusal as refusal:
        warnings.append(f"`model` under [github]: {refusal}")
    else:
        if config.github.ask_model and model.base_url:
            warnings += _model(workspace, model)
            needs += [f"the repository secret {model.api_key_env}"] if model.api_key_env else []
    if workspace.git.filtered(workspace.git.tracked()):
        needs.append("git-lfs on any runner of your own")
    yield from (DoctorFinding("GitHub", "warning", text) for text in warnings)
    if needs or not warnings:
        yield DoctorFinding("GitHub", "ok", f"The workflows need {' and '.join(needs) or 'no secret'}.")


def _files(workspace: Workspace, workflows: list[str]) -> Iterator[str]:
    git, root = workspace.git, workspace.root
    if stale := list(updates_for(root, workspace.config)):
        yield f"Missing, or not as this qverdict would write it: {listed(stale)}. {UPDATE_CURE}"
    needed = [CONFIG_FILE, *workflows, *wheels_in(root)]
    if ignored := sorted(git.ignored(needed)):
        yield f"Git ignores what the workflows need. Run `git add --force {' '.join(ignored)}`, and commit."
    default = workspace.default_branch
    if absent := [name for name in git.lacking(default.commit, needed) if name not in ignored]:
        yield f"The workflows read only what {default.name} has. Commit {listed(absent)} there."
    committed = git.file_names(default.commit, TASK_RESULTS) if default.commit else []
    if ResultFiles(workspace).chips_by_task() and not any(path.endswith(".json") for path in committed):
        yield f"{default.name} has no results, so a pull request could not be tried. Commit {TASK_RESULTS}/ there."


def _model(workspace: Workspace, model: ModelConfig) -> Iterator[str]:
    try:
        if check_is_allowed(model):
            yield (
                f"GitHub's own runners cannot reach model {model.name}, which is inside the lab. Unless the repository "
                "variable QVERDICT_RUNNER names a runner of yours, set `ask_model = false` under [github]."
            )
    except Refusal:
        yield f"The workflows pass no --allow-remote. If {model.endpoint} is remote, set `allow_remote = true` for it."
    if model.api_key_env and not can_be_a_secret(model.api_key_env):
        yield f"GitHub allows no secret named {model.api_key_env}. Give `api_key_env` a name that starts otherwise."
    is_a_file = model.tokenizer and (workspace.root / model.tokenizer).is_file()
    if is_a_file and model.tokenizer not in workspace.git.tracked():
        yield f"A runner will not have the `tokenizer` of model {model.name}. Commit the file, or give its hub name."


def _size(workspace: Workspace) -> Iterator[str]:
    git, config = workspace.git, workspace.config
    # To measure the record, a partial clone would download all of it.
    if config.site_megabytes <= _FREE_ARTIFACT_MEGABYTES or git.is_partial:
        return
    tip = git.local_tip(config.runs_branch) if config.runs_branch else workspace.default_branch.commit
    entries = git.entries(tip, *([] if config.runs_branch else [RUNS])) if tip else []
    if (size := sum(entry.size for entry in entries)) > 0.8 * _FREE_ARTIFACT_MEGABYTES * limits.MB:
        yield (
            f"The record is {limits.megabytes(size)}, and a free account stores {_FREE_ARTIFACT_MEGABYTES} MB of "
            "artifacts for its private repositories. To keep the site under that, set `site_megabytes = 400`."
        )
