"""What sets a run of the learned judge apart: it holds its lessons, asks only the status, and leaves out panels."""

from dataclasses import replace
from functools import partial

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.wording import counted
from qverdict.history import History
from qverdict.labelled_set import TaskResults
from qverdict.learned.weights import REPOSITORY
from qverdict.models.exchange import Teaching
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.lesson import labels_lacking, with_examples
from qverdict.records.task_result import SkippedResult
from qverdict.results.selection import NothingSelected
from qverdict.runner.in_progress import RunInProgress
from qverdict.teaching import WHY_NO_PANEL, lessons_from, revision_of


def taught(history: History, run: RunInProgress) -> RunInProgress:
    """A new run as the learned judge takes it."""
    plan = run.plan
    if not questionnaire_of(plan.task).uses_knowledge or plan.settings.planner:
        raise Refusal("The learned judge reads no prompt, so it has no part in a benchmark or in --prompt copilot.")
    if not (subjects := [subject for subject in plan.subjects if not subject.panel]):
        raise NothingSelected(f"No result of {plan.task} is left: {WHY_NO_PANEL}. Choose a model with --model.")
    results = TaskResults(history, plan.knowledge)
    lessons = lessons_from(results)
    if lacking := labels_lacking(every := with_examples(lessons, plan.knowledge)):
        raise Refusal(
            f"The learned judge has too few labels: {plan.task} has {counted(len(every), 'labelled figure')}. Label "
            f"{lacking}, on the task's Label page or with `qverdict label RESULT_ID --status CODE`."
        )
    model = msgspec.structs.replace(plan.settings.model, model=REPOSITORY, revision=revision_of(lessons))
    plan = msgspec.structs.replace(
        plan,
        settings=msgspec.structs.replace(plan.settings, model=model),
        required=[DIAGNOSIS],
        lessons=lessons,
        subjects=subjects,
        skipped=[
            *plan.skipped,
            *(SkippedResult(s.target, s.result_id, WHY_NO_PANEL) for s in plan.subjects if s.panel),
        ],
    )
    of_lessons = {name for lesson in lessons for name in (lesson.figure.source, lesson.figure.sent)}

    def content_of(name: str) -> bytes:
        return results.figures.content_of(name) if name in of_lessons else run.content_of(name)

    return replace(run, plan=plan, wanted=plan.answer_ids(), content_of=content_of)


def teaching_of(history: History, run: RunInProgress) -> Teaching:
    """From the plan alone, so that `retry` answers as the run would have, whatever has been labelled since."""
    plan, wanted = run.plan, {name.subject for name in run.wanted}
    return Teaching(
        lessons=with_examples(plan.lessons, plan.knowledge),
        subjects=[subject for subject in plan.subjects if subject.key in wanted],
        read=partial(run.sent_image, history.store),
        local_folder=history.workspace.local_folder,
        is_validated=not run.notepad,
    )
