"""Pools a task's runs over its labelled set: for each model, its latest answer about each figure."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from qverdict.core.errors import Refusal
from qverdict.core.wording import counted, suggestion
from qverdict.history import History
from qverdict.judge_identity import model_of, way_of_asking
from qverdict.knowledge.sources import shared_knowledge
from qverdict.labelled_set import KnownResult, TaskResults, tasks_named
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.encoding import DamagedRecord
from qverdict.records.knowledge import StatusNames
from qverdict.records.model_config import BASELINE, LEARNED, ModelConfig
from qverdict.records.run import Answer, AnswerId, Plan, version_of
from qverdict.reports.evaluation import Evaluation
from qverdict.reports.pooled import (
    ModelScore,
    Payment,
    PooledFigure,
    PooledModel,
    TaskMistakes,
    common_figures,
    mistakes_of,
    model_scores,
)
from qverdict.store.run_index import sides_of_trials
from qverdict.teaching import lessons_from, revision_of


class Scoreboard:
    """The models of one task. All are scored under one version of the knowledge: today's, if any run has read it."""

    def __init__(self, history: History, task: str) -> None:
        self._history, self._store, self.task = history, history.store, task
        self._results = TaskResults.as_shared(history, task)
        self._labelled = {
            known.result.judged(known.figure).key: known
            for known in self._results.labelled()
            if known.status and known.figure and not self._results.is_example(known.figure)
        }
        self._labelled_pixels = {known.figure.pixels for known in self._labelled.values() if known.figure}
        self._payments_of = cache(self._read_payments)
        self._runs = list(self._store.runs_of(task))
        self._of_trials = sides_of_trials(self._runs)
        self.notes: list[str] = []
        self.models = self._pool() if self._labelled else []

    def scores(self, names: Sequence[str] = ()) -> list[ModelScore]:
        return model_scores(self.task, self._named(names))

    def mistakes(self, name: str | None = None) -> TaskMistakes:
        """Of the named model, else of the first in qverdict.toml that has judged any."""
        by_name = {model.name: model for model in self.models}
        if not by_name:
            raise Refusal(f"No run has judged a labelled figure of {self.task}. {self.how_to_judge_all}")
        if name and name not in by_name:
            raise Refusal(f"{name} has judged no labelled figure of {self.task}. {suggestion(name, by_name)}")
        preferred = [name, *(model.name for model in self._history.workspace.config.models), *by_name]
        return mistakes_of(self.task, by_name[next(n for n in preferred if n and n in by_name)], self.notes)

    def gaps(self, names: Sequence[str] = ()) -> list[str]:
        """A note on the models that have not judged the whole labelled set, if there are any."""
        models = self._named(names)
        lacking = {m.name: count for m in models if (count := len(self._labelled) - len(m.figures))}
        if not lacking:
            return []
        if common_figures(models):
            each = (f"{name} has not judged {counted(count, 'labelled figure')}" for name, count in lacking.items())
            gap = f"On {self.task}, {' and '.join(each)}."
        else:
            gap = f"{self.task} is not scored, since no labelled figure has an answer from every model."
        here = {model.name for model in (*self._history.workspace.config.models, BASELINE, LEARNED)}
        options = " ".join(f"--model {name}" for name in lacking if name in here)
        cure = f" To ask, run `qverdict evaluate {self.task} --labelled --questions status {options}`."
        return [gap + cure if options else gap]

    @property
    def how_to_judge_all(self) -> str:
        if not self._labelled:
            return "Give some figures a label with `qverdict label`."
        return f"Run `qverdict evaluate {self.task} --labelled`."

    def _named(self, names: Sequence[str]) -> list[PooledModel]:
        return [model for model in self.models if not names or model.name in names]

    def _pool(self) -> list[PooledModel]:
        runs = self._runs
        today = version_of(self._results.knowledge, shared_knowledge(self._history.workspace).templates)
        shared = [heading.knowledge_version for _, heading in runs if heading.origin.kind == "shared"]
        # Knowledge that was never committed has no shared run.
        earlier = shared or [heading.knowledge_version for _, heading in runs if not heading.compared_with]
        for version in dict.fromkeys([today, *earlier]):
            plans = self._history.plans(folder for folder, heading in runs if heading.knowledge_version == version)
            by_model: dict[str, list[Plan]] = {}
            for plan in filter(self._judges_a_labelled_figure, plans):
                by_model.setdefault(plan.settings.model.name, []).append(plan)
            if models := [model for model in map(self._pooled, by_model.values()) if model.figures]:
                if version != today:
                    self.notes.append(f"These answers were not given under today's shared knowledge of {self.task}.")
                return models
        return []

    def _judges_a_labelled_figure(self, plan: Plan) -> bool:
        return DIAGNOSIS in plan.questions and bool(self._labelled_in(plan))

    def _labelled_in(self, plan: Plan) -> dict[int, str]:
        """The key of each labelled figure of a run, by its place there."""
        likely = ((at, s) for at, s in enumerate(plan.subjects) if s.figure.pixels in self._labelled_pixels)
        return {at: key for at, subject in likely if (key := plan.judged(subject).key) in self._labelled}

    def _pooled(self, plans: Sequence[Plan]) -> PooledModel:
        """One model's runs, newest first. Those count that were asked in the way that has judged the most figures."""
        own = [plan for plan in plans if plan.id not in self._of_trials] or plans
        judged: dict[object, set[str]] = {}
        for plan in plans:
            judged.setdefault(_pool_of(plan), set()).update(self._labelled_in(plan).values())
        # Only the ways of the entry as it last stood, since new weights make another model.
        latest = [plan for plan in own if model_of(plan) == model_of(own[0])]
        last = max(latest, key=lambda plan: len(judged[_pool_of(plan)]))
        settings = last.settings
        if settings.model.is_learned:
            self.notes += self._learned_notes(settings.model)
        elif settings.model.is_built_in:
            self.notes.append(f"{settings.model.name} is no model: it copies the label of the nearest example.")
        examples = None if settings.model.is_built_in else settings.examples
        model = PooledModel(settings.model.name, settings.model.title, examples, {}, {})
        for plan in (plan for plan in plans if _pool_of(plan) == _pool_of(last)):
            if keys := {at: key for at, key in self._labelled_in(plan).items() if key not in model.figures}:
                with suppress(DamagedRecord):
                    self._take_in(plan, keys, model)
        return model

    def _learned_notes(self, model: ModelConfig) -> Iterator[str]:
        yield f"{model.name} reads no prose, and is cross-validated: it judged each figure without that figure's label."
        if model.revision != revision_of(lessons_from(self._results)):
            yield (
                f"The labels of {self.task} have changed since {model.name} judged it. "
                f"`qverdict evaluate {self.task} --labelled --model {model.name}` scores it as they now teach it."
            )

    def _take_in(self, plan: Plan, keys: Mapping[int, str], model: PooledModel) -> None:
        run = self._store.load(self._store.folder_of(plan))
        answers = run.current_answers()
        for key, evaluation in zip(keys.values(), self._history.evaluations(run, list(keys)), strict=True):
            # An unreadable answer is the model's fault, and an outage is not.
            is_judged = DIAGNOSIS not in evaluation.unanswered and not evaluation.is_example
            if is_judged and key not in model.figures:
                model.figures[key] = self._figure(self._labelled[key], plan, evaluation)
                own = (answers.get(AnswerId(evaluation.key, question, 0)) for question in evaluation.questions)
                model.payments[key] = {a.question: self._payment(plan, a) for a in own if a and a.reply}

    def _figure(self, known: KnownResult, plan: Plan, evaluation: Evaluation) -> PooledFigure:
        evidence = self._history.evidence_on(known.result.judged(evaluation.figure), None)

        return PooledFigure(
            result_id=known.result.id,
            result_path=known.result.path,
            target=evaluation.target,
            run=plan.id,
            key=evaluation.key,
            figure=evaluation.figure,
            label=str(known.status),
            status=evaluation.status and StatusNames.of(self._results.knowledge).offered_as(evaluation.status),
            notes=evaluation.notes,
            reviewers_notes=[f"{event.reviewer}: {event.note}" for event in evidence.events if event.note],
            held_out=self._results.is_held_out(evaluation.figure),
        )

    def _payment(self, plan: Plan, answer: Answer) -> Payment:
        paid_there = self._payments_of(answer.reused_from).get(answer.key) if answer.reused_from else None
        return paid_there or _payment_for(plan, answer)

    def _read_payments(self, run_id: str) -> Mapping[str, Payment]:
        """By request. Empty for a run that is gone."""
        with suppress(DamagedRecord):
            if folder := self._store.folder_by_id(run_id):
                run = self._store.load(folder)
                asked = (a for attempt in run.attempts for a in attempt.answers if a.reply and not a.reused_from)
                return {answer.key: _payment_for(run.plan, answer) for answer in asked}
        return {}


def scoreboards(history: History, task: str | None) -> list[Scoreboard]:
    return [Scoreboard(history, name) for name in tasks_named(history, task)]


def _payment_for(plan: Plan, answer: Answer) -> Payment:
    seconds = None if answer.reused_from else answer.seconds or None
    return Payment(seconds, answer.reply.cost_at(plan.settings.model) if answer.reply else None)


def _pool_of(plan: Plan) -> tuple[str, str | None]:
    """A learned judge's answers are pooled only with those that the same labels taught."""
    return way_of_asking(plan), plan.settings.model.revision
