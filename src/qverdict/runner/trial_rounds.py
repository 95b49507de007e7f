"""The rounds of calls that follow a trial's first answers: a second try at what is missing, and the rechecks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from qverdict.history import History
from qverdict.questions.table import QUESTION_OF_FIELD, SCORED_FIELDS
from qverdict.records.run import WHOLE_RUN, AnswerId, Plan, StoredRun
from qverdict.runner.in_progress import RunInProgress

RECHECKS = 3
_TRIES = 2


class PlanPair(NamedTuple):
    """The two runs that try a draft on one task."""

    shared: Plan
    draft: Plan


class TrialRounds:
    """Each round is made once the one before has been asked, from what is stored by then."""

    def __init__(self, history: History, pairs: Sequence[PlanPair], *, allow_remote: bool) -> None:
        self._history, self._pairs, self._allow_remote = history, pairs, allow_remote

    def from_the_start(self, new: Sequence[RunInProgress]) -> Iterator[list[RunInProgress]]:
        """`new` are those of the runs that are not stored yet."""
        ids = {run.plan.id for run in new}
        yield [*new, *self._missing([pair for pair in self._pairs if pair.draft.id not in ids])]
        yield self._missing(self._pairs)
        rechecks = self._rechecks()
        for _ in range(_TRIES):
            yield self._lacking(rechecks, is_recheck=True)

    def once_more(self) -> Iterator[list[RunInProgress]]:
        yield self._missing(self._pairs)
        yield self._lacking(self._rechecks(), is_recheck=True)

    def _missing(self, pairs: Sequence[PlanPair]) -> list[RunInProgress]:
        return self._lacking([(plan, plan.answer_ids()) for pair in pairs for plan in pair], is_recheck=False)

    def _rechecks(self) -> list[tuple[Plan, list[AnswerId]]]:
        wanted = []
        for shared, draft in self._pairs:
            if draft.trial and draft.trial.rechecks:
                rows = self._history.compare_by_name(shared.id, draft.id).rows
                repeats = range(draft.settings.repeats, draft.settings.repeats + draft.trial.rechecks)
                ids = [AnswerId(row.evaluation.key, q, n) for row in rows for q in row.recheck for n in repeats]
                wanted += [(shared, ids), (draft, ids)]
        return wanted

    def _lacking(self, wanted: Sequence[tuple[Plan, list[AnswerId]]], *, is_recheck: bool) -> list[RunInProgress]:
        store, runs = self._history.store, []
        for plan, ids in wanted:
            if ids and (lacking := (stored := store.load(store.folder_of(plan))).lacking(ids)):
                runs.append(replace(self._resumed(stored), wanted=lacking, is_recheck=is_recheck))
        return runs

    def _resumed(self, run: StoredRun) -> RunInProgress:
        return RunInProgress.resume(self._history, run, WHOLE_RUN, allow_remote=self._allow_remote)


def most_calls(draft: Plan) -> int:
    """The most that a pair of runs can ask: if every decision changed, and every answer took a second try."""
    if not draft.trial or draft.settings.model.is_built_in:
        return 0
    deciding = {*draft.questions} & {QUESTION_OF_FIELD[field] for field in SCORED_FIELDS}
    per_side = len(draft.questions) * draft.settings.repeats + len(deciding) * draft.trial.rechecks
    return _TRIES * 2 * per_side * len(draft.subjects)
