"""The learned judge's opinion of another judge's answers, where the two disagree. It is never stored."""

from collections.abc import Iterator, Sequence

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.files import stamp
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import suggestion
from qverdict.history import History
from qverdict.knowledge.sources import shared_knowledge
from qverdict.labelled_set import TaskResults
from qverdict.learned.weights import has_weights, weights_path
from qverdict.questionnaires import questionnaire_of
from qverdict.records.knowledge import OTHER, StatusNames
from qverdict.records.lesson import Lesson, labels_lacking, with_examples
from qverdict.records.run import Plan, Subject
from qverdict.records.task_result import Figure
from qverdict.reports.evaluation import SecondOpinion
from qverdict.reports.run_report import Report
from qverdict.teaching import lessons_from, revision_of


def uses_image_model(history: History, task: str) -> bool:
    return has_weights() and history.workspace.config.allows_image_model(task)


def unknown_image_model_tasks(history: History) -> Iterator[str]:
    """A misspelt name would turn a task's second opinions off unnoticed."""
    tasks = sorted(history.trusted.files.chips_by_task())
    for name in history.workspace.config.image_model_tasks or ():
        if name.casefold() not in map(str.casefold, tasks):
            yield f"`image_model_tasks` in {CONFIG_FILE} names {name}, which has no results. {suggestion(name, tasks)}"


def second_opinions(
    history: History, task: str, judged: Sequence[tuple[Subject, str | None]], *, with_ignored: bool = True
) -> list[SecondOpinion | None]:
    """For each of some stored runs' subjects, with the status that it got: the learned judge's, if that is another.

    It learns from today's labels. Without the weights or enough labels it has no opinion, and nothing is downloaded.
    """
    places = [at for at, (subject, status) in enumerate(judged) if status and not subject.panel]
    found: list[SecondOpinion | None] = [None] * len(judged)
    if not (places and uses_image_model(history, task) and questionnaire_of(task).uses_knowledge):
        return found
    from qverdict.learned.feature_cache import announce_new_figures
    from qverdict.learned.judge import LearnedJudge, Measured

    results, inputs = TaskResults.as_shared(history, task), shared_knowledge(history.workspace).load(task)
    of_results = _lessons_of(results, with_ignored=with_ignored)
    if labels_lacking(lessons := with_examples(of_results, inputs.knowledge)):
        return found
    labelled = {lesson.figure.sent for lesson in of_results}

    def read(figure: Figure) -> bytes:
        if figure.sent in labelled:
            return results.figures.content_of(figure.sent)
        return inputs.contents.get(figure.sent) or history.store.objects.sent_image(figure)

    measured = [Measured(judged[at][0].figure, judged[at][0].fitted) for at in places]
    folder, names = history.workspace.local_folder, StatusNames.of(results.knowledge)
    announce_new_figures(task, [*(lesson.figure for lesson in lessons), *(one.figure for one in measured)], folder)
    opinions = LearnedJudge(lessons, read, folder).judge(measured)
    for at, opinion in zip(places, opinions, strict=True):
        status = names.offered_as(str(judged[at][1]))
        # To have never seen a failure is not to dispute it.
        if opinion.status != status and (opinion.status != OTHER or status == SUCCESS):
            found[at] = SecondOpinion(opinion.status, opinion.reason)
    return found


def opinion_stamp(history: History, task: str, *, with_ignored: bool) -> str:
    """Changes whenever a task's second opinions can. For disposable caches only."""
    if not uses_image_model(history, task):
        return ""
    try:
        results = TaskResults.as_shared(history, task)
        lessons = _lessons_of(results, with_ignored=with_ignored)
        return f"{stamp(weights_path())} {results.knowledge.version} {revision_of(lessons)}"
    except Refusal as refusal:
        return str(refusal)


def with_second_opinions(history: History, plan: Plan, report: Report, *, with_ignored: bool = True) -> Report:
    """A run's report, with the opinions on its evaluations. A fault in getting them costs only a note."""
    if plan.settings.model.is_learned:
        return report
    subjects = {subject.key: subject for subject in plan.subjects}
    judged = [(subjects[e.key], e.status) for e in report.evaluations]
    try:
        opinions = second_opinions(history, plan.task, judged, with_ignored=with_ignored)
    except Refusal as refusal:
        return msgspec.structs.replace(report, notes=[*report.notes, f"There is no second opinion. {refusal}"])
    pairs = zip(report.evaluations, opinions, strict=True)
    return msgspec.structs.replace(
        report, evaluations=[msgspec.structs.replace(e, second_opinion=opinion) for e, opinion in pairs]
    )


def _lessons_of(results: TaskResults, *, with_ignored: bool) -> list[Lesson]:
    """A reason names its lessons, so an opinion that others will read is not taught by results that Git ignores."""
    lessons = lessons_from(results)
    if with_ignored:
        return lessons
    shared = {result.path for result in results.not_ignored([known.result for known in results.labelled()])}
    return [lesson for lesson in lessons if lesson.result_path in shared]
