"""Chooses the results and runs that can be archived. Whatever is in doubt stays."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime
from posixpath import basename, dirname

from qverdict.archiving.foundations import Foundations
from qverdict.chip_state import TaskState
from qverdict.core.archive_lists import Archived
from qverdict.core.layout import TASK_RESULTS
from qverdict.history import History
from qverdict.judge_identity import way_of_asking
from qverdict.questionnaires import questionnaire_of
from qverdict.records.run import Plan
from qverdict.records.task_result import TaskResult
from qverdict.results.result_files import folder_holding
from qverdict.results.selection import latest_on_each_chip
from qverdict.store.note_files import all_notes
from qverdict.store.record_paths import RunFolder, object_path

_UNSHARED = "not committed, or not pushed"


@dataclass
class OldNights:
    """What can go, and how many of the other old results and runs stay for each reason."""

    results: dict[str, Archived] = field(default_factory=dict)  # by folder
    runs: dict[RunFolder, Archived] = field(default_factory=dict)
    objects: set[str] = field(default_factory=set)  # that only those runs need, by their paths under runs/
    results_kept: Counter[str] = field(default_factory=Counter)
    runs_kept: Counter[str] = field(default_factory=Counter)


def old_nights(history: History, before: date) -> OldNights:
    return _Chooser(history, before).choose()


class _Chooser:
    def __init__(self, history: History, before: date) -> None:
        self._history, self._store, self._git = history, history.store, history.workspace.git
        self._before, self._chosen = before, OldNights()
        self._needed = Foundations.of_reviews(history)
        self._labelled = set(self._needed.results)
        self._latest: set[str] = set()
        self._behind_the_news: set[str] = set()
        self._tried: set[str] = set()
        self._answered: set[tuple[object, ...]] = set()

    def choose(self) -> OldNights:
        old: list[TaskResult] = []
        for task, chips in self._history.trusted.files.chips_by_task().items():
            if questionnaire_of(task).uses_knowledge:
                old += (result for chip in chips for result in self._old_results_of(chip, task))
        self._choose_runs()
        reasons = {
            "labelled or reviewed": self._labelled,
            "the latest of a target": self._latest,
            "what the chip's report holds the latest against": self._behind_the_news,
            "needed by a recent trial, or as a large figure": self._tried | self._needed.results,
            _UNSHARED: self._unshared(old),
        }
        for result in old:
            if why := next((why for why, folders in reasons.items() if result.folder in folders), None):
                self._chosen.results_kept[why] += 1
            elif result.finished_at:
                entry = Archived(result.finished_at.isoformat(), basename(result.folder), result.target.key)
                self._chosen.results[result.folder] = entry
        return self._chosen

    def _old_results_of(self, chip: str, task: str) -> list[TaskResult]:
        state = TaskState(self._history, chip, task, with_ignored=True)
        results = state.results
        # A label belongs to a figure, which another result than the one that it names may show.
        known = (k for k in results.with_any_evidence if k.result.label or k.settled.label or k.has_verdicts)
        self._labelled.update(each.result.folder for each in known)
        self._latest.update(result.folder for result in latest_on_each_chip(results.every))
        self._behind_the_news.update(result.folder for result in state.results_behind_the_news())
        return [result for result in results.every if result.finished_at and self._is_old(result.finished_at)]

    def _unshared(self, results: list[TaskResult]) -> set[str]:
        """Those whose files the history of other clones could not bring back."""
        git, default = self._git, self._history.workspace.default_branch
        tips = list(filter(None, {default.commit, git.fetched_tip(default.name)}))
        paths = [*git.untracked(TASK_RESULTS), *(path for tip in tips for path in git.changed_since(tip, TASK_RESULTS))]
        tracked = set(git.tracked(TASK_RESULTS))
        changed = {folder_holding(path) for path in paths if path in tracked or not basename(path).startswith(".")}
        return {result.folder for result in results if result.folder in changed or result.path not in tracked}

    def _choose_runs(self) -> None:
        store, chosen = self._store, self._chosen
        unshared, folders = store.unshared_runs(), list(store.folders())
        tried_against = {store.plan(folder).compared_with for folder in folders}
        for folder in folders:
            plan = store.plan(folder)
            if plan.compared_with and not self._is_old(plan.created_at):
                self._tried.update(dirname(subject.result_path) for subject in plan.subjects)
            is_of_a_trial = plan.origin.kind == "draft" or plan.compared_with or plan.id in tried_against
            is_a_night = not is_of_a_trial and questionnaire_of(plan.task).uses_knowledge
            reasons = {
                "of a draft, a trial or a benchmark": not is_a_night,
                "with a verdict or a pull request": plan.id in self._needed.runs,
                _UNSHARED: plan.id in unshared,
                "with a model's last answers on a result that stays": is_a_night and self._has_last_word(plan),
            }
            measured = max((s.finished_at or plan.created_at for s in plan.subjects), default=plan.created_at)
            why = next((why for why, holds in reasons.items() if holds), None)
            if self._is_old(measured) and not why:
                chosen.runs[folder] = Archived(measured.isoformat(), folder.path)
                chosen.objects.update(map(object_path, plan.object_names()))
                continue
            self._needed.add_files_of([plan])
            if why and self._is_old(measured):
                chosen.runs_kept[why] += 1
        self._needed.add_files_of(all_notes(store))
        chosen.objects -= self._needed.objects

    def _has_last_word(self, plan: Plan) -> bool:
        """Whether `scores` or `chip` would miss an answer of this run. Ask of the newest run first."""
        asked_about = (self._labelled, self._latest, self._behind_the_news)
        subjects = {
            subject.key: subject
            for subject in plan.subjects
            if subject.label or any(dirname(subject.result_path) in kept for kept in asked_about)
        }
        if not subjects:
            return False
        judge = (plan.settings.model.name, way_of_asking(plan))
        answers = self._store.load(RunFolder.of(plan)).current_answers().values()
        own = {
            (judge, subject.result_path, subject.figure.pixels, answer.question, bool(answer.problem))
            for answer in answers
            if (subject := subjects.get(answer.subject)) and answer.reply
        }
        is_last = not own <= self._answered
        self._answered |= own
        return is_last

    def _is_old(self, moment: datetime) -> bool:
        return moment.date() < self._before
