"""Turns what `evaluate` and `retry` are asked into work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import msgspec

from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.errors import Refusal
from qverdict.evaluation.calls import Job
from qverdict.evaluation.planning import Batch, NewRun, check_task_exists
from qverdict.evaluation.work import Work, baseline_exemplars
from qverdict.history import History
from qverdict.knowledge.drafts import open_draft
from qverdict.knowledge.sources import Edition, working_tree
from qverdict.models.providers import open_model
from qverdict.models.tokens.estimating import Estimator
from qverdict.store.records import Settings, Shard, StoredRun
from qverdict.task_results.selection import Selection
from qverdict.vocabulary import ExampleMode
from qverdict.workspace import Workspace


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    model: str | None = None
    prompt: Literal["fixed", "copilot"] = "fixed"
    examples: ExampleMode = "zero-shot"
    repeats: int = 1
    fresh: bool = False
    allow_remote: bool = False
    push: bool = False

    def model_in(self, workspace: Workspace) -> ModelConfig:
        return _allowed(workspace.config.model(self.model), self.allow_remote)

    def planner_in(self, workspace: Workspace) -> ModelConfig | None:
        if self.prompt != "copilot":
            return None
        name = workspace.config.planner
        if not name or workspace.config.model(name).is_baseline:
            raise Refusal(
                f'--prompt copilot needs a chat model that can use tools. Set `planner = "NAME"` in {CONFIG_FILE}.'
            )
        return _allowed(workspace.config.model(name), self.allow_remote)

    def settings_in(self, workspace: Workspace, *, for_draft: bool) -> Settings:
        if self.prompt == "copilot" and for_draft:
            raise Refusal(
                "A draft cannot be evaluated with --prompt copilot: the planner writes its own prompt, so a changed "
                "answer could not be put down to the draft. Use --prompt fixed, or commit the knowledge on the "
                "default branch."
            )
        planner = self.planner_in(workspace)
        return Settings(
            model=self.model_in(workspace).as_recorded(),
            prompt=self.prompt,
            planner=planner.as_recorded() if planner else None,
            examples=self.examples,
            repeats=self.repeats,
            fresh=self.fresh,
        )

    def jobs_for(self, workspace: Workspace, runs: Sequence[NewRun]) -> list[Job]:
        if not runs:
            return []
        model, planner = self.model_in(workspace), self.planner_in(workspace)
        estimator = Estimator(model, workspace.root)
        return [
            Job(
                run.plan,
                open_model(model, partial(baseline_exemplars, run.plan, run.content_of)),
                estimator,
                Shard(),
                run.plan.slots(Shard()),
                run,
                open_model(planner) if planner else None,
            )
            for run in runs
        ]


def load_edition(workspace: Workspace, task: str, draft: str | None) -> Edition:
    if draft:
        opened = open_draft(workspace, draft)
        check_task_exists(workspace, opened.source, task)
        return opened.load(task)
    source = working_tree(workspace)
    check_task_exists(workspace, source, task)
    return source.load(task)


def prepare_evaluation(history: History, task: str, draft: str | None, options: Options) -> Work:
    workspace = history.workspace
    edition = load_edition(workspace, task, draft)
    settings = options.settings_in(workspace, for_draft=edition.origin.kind == "draft")
    run = Batch(history, task, options.selection).plan(edition, settings)
    if settings.planner and run.plan.subjects[0].qcaleval:
        raise Refusal(
            "QCalEval sends its own prompts unchanged, so a planner has nothing to write. Use --prompt fixed."
        )
    return Work(history.store, options.jobs_for(workspace, [run]), push=options.push)


def prepare_retry(history: History, name: str, shard: Shard, *, allow_remote: bool, push: bool) -> Work:
    return Work(history.store, [retry_job(history, history.load(name), shard, allow_remote=allow_remote)], push=push)


def retry_job(history: History, run: StoredRun, shard: Shard, *, allow_remote: bool) -> Job:
    """With the run's own model, knowledge and figures, whatever has changed since."""
    store, workspace, plan = history.store, history.workspace, run.plan
    store.check_is_free(plan, shard)

    def reached_today(recorded: ModelConfig) -> ModelConfig:
        """The key, the permission and the pace are today's, from an entry for the same server."""
        entries = [entry for entry in workspace.config.models if entry.endpoint == recorded.endpoint]
        entries.sort(key=lambda entry: (entry.model != recorded.model, entry.name != recorded.name))
        return _allowed(recorded.reached_as(entries[0]) if entries else recorded.as_recorded(), allow_remote)

    model = reached_today(plan.settings.model)
    opened = open_model(model, partial(baseline_exemplars, plan, store.objects.read))
    planner = open_model(reached_today(plan.settings.planner)) if plan.settings.planner else None
    return Job(plan, opened, Estimator(model, workspace.root), shard, run.unfinished_slots(shard), None, planner)


def _allowed(model: ModelConfig, allow_remote: bool) -> ModelConfig:
    return msgspec.structs.replace(model, allow_remote=model.allow_remote or allow_remote)
