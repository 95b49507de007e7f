"""What a task's runs show when they are pooled over its labelled set: each model's score, and its mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import msgspec

from qverdict.core.vocabulary import SUCCESS
from qverdict.records.task_result import Figure
from qverdict.reports.score import NO_ANSWER, Accuracy, confusion_of


@dataclass(frozen=True)
class Payment:
    """What one answer took when it was asked."""

    seconds: float | None  # None where the run that paid is gone, or a batch gave no time
    cost: float | None


class PooledFigure(msgspec.Struct, frozen=True, kw_only=True):
    """One labelled figure, with a model's latest status for it."""

    result_id: str
    result_path: str
    target: str
    run: str
    key: str  # in that run
    figure: Figure
    label: str
    status: str | None
    notes: str | None
    reviewers_notes: list[str]
    held_out: bool


@dataclass(frozen=True)
class PooledModel:
    """All that one model has said of a task's labelled figures."""

    name: str
    title: str
    examples: str | None
    figures: dict[str, PooledFigure]  # by the figure's key
    payments: dict[str, dict[str, Payment]]  # by the figure's key, then by question


class ModelScore(msgspec.Struct, frozen=True, kw_only=True):
    """One model on one task, over the figures that every model judged."""

    task: str
    model: str
    title: str
    examples: str | None  # None for a built-in judge, which gets no prompt
    labelled: int
    judged: int  # the labelled figures that this model judged, with those that another did not
    accuracy: float | None
    interval: tuple[float, float] | None
    false_accepts: int
    cost_per_figure: float | None  # for the questions that every model was asked
    seconds_per_figure: float | None


class ConfusionCell(msgspec.Struct, frozen=True, kw_only=True):
    """The figures that have one label and got one answer."""

    label: str
    answer: str
    count: int
    held_out: int  # counted, and not among the figures
    figures: list[PooledFigure]


class TaskMistakes(msgspec.Struct, frozen=True, kw_only=True):
    """One model's confusion table on a task."""

    task: str
    model_name: str
    model: str
    status: Accuracy
    confusion: dict[str, dict[str, int]]
    cells: list[ConfusionCell]  # false accepts first, then the other mistakes, then what is right
    notes: list[str]


def common_figures(models: Sequence[PooledModel]) -> list[str]:
    """The keys of the figures that every model has judged."""
    return [key for key in models[0].figures if all(key in model.figures for model in models)] if models else []


def model_scores(task: str, models: Sequence[PooledModel]) -> list[ModelScore]:
    """The best first."""
    common = common_figures(models)
    asked = {key: set.intersection(*({*model.payments[key]} for model in models)) for key in common}
    scores = []
    for model in models:
        figures = [model.figures[key] for key in common]
        accuracy = Accuracy.of([figure.status == figure.label for figure in figures])
        paid = [[model.payments[key][question] for question in asked[key]] for key in common]
        timed = [each for each in paid if all(payment.seconds is not None for payment in each)]
        is_priced = paid and all(payment.cost is not None for each in paid for payment in each)
        scores.append(
            ModelScore(
                task=task,
                model=model.name,
                title=model.title,
                examples=model.examples,
                labelled=len(common),
                judged=len(model.figures),
                accuracy=accuracy.rate,
                interval=accuracy.interval,
                false_accepts=sum(figure.status == SUCCESS != figure.label for figure in figures),
                cost_per_figure=fmean(sum(p.cost or 0 for p in each) for each in paid) if is_priced else None,
                seconds_per_figure=fmean(sum(p.seconds or 0 for p in each) for each in timed) if timed else None,
            )
        )
    return sorted(scores, key=lambda score: (-(score.accuracy or 0), score.false_accepts, score.model))


def mistakes_of(task: str, model: PooledModel, notes: list[str]) -> TaskMistakes:
    figures = list(model.figures.values())
    groups: dict[tuple[str, str], list[PooledFigure]] = {}
    for figure in figures:
        groups.setdefault((figure.label, figure.status or NO_ANSWER), []).append(figure)
    cells = [
        ConfusionCell(
            label=label,
            answer=answer,
            count=len(group),
            held_out=sum(figure.held_out for figure in group),
            figures=[figure for figure in group if not figure.held_out],
        )
        for (label, answer), group in groups.items()
    ]
    return TaskMistakes(
        task=task,
        model_name=model.name,
        model=model.title,
        status=Accuracy.of([figure.status == figure.label for figure in figures]),
        confusion=confusion_of((figure.label, figure.status) for figure in figures),
        cells=sorted(cells, key=lambda c: (c.label == c.answer, c.answer != SUCCESS, -c.count, c.label, c.answer)),
        notes=notes,
    )
