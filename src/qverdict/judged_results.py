"""What the runs of a task have said of each result, from a small digest of each run that is cached."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from qverdict.core.hashing import sha256, sha256_of_json, short_hash
from qverdict.core.line_cache import LineCache
from qverdict.judge_identity import judge_of, model_of, setup_of
from qverdict.questions.table import answer_fields
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan, StoredRun, Subject
from qverdict.reports.consensus import readable_values
from qverdict.store.record_paths import RunFolder
from qverdict.store.run_files import Store
from qverdict.store.run_index import sides_of_trials

# Raise its number whenever a run comes to give another digest.
_CACHE_FOLDER = "judged-2"
_DIGITS = 12


class _SubjectDigest(msgspec.Struct, frozen=True, array_like=True):
    result_path: str
    figure: str
    shown: str
    status: str | None
    lacking: list[str]


class _RunDigest(msgspec.Struct, frozen=True, array_like=True):
    setup: str
    model: str
    judge: str
    questions: list[str]
    subjects: list[_SubjectDigest]


@dataclass(frozen=True, slots=True)
class EarlierJudgment:
    """One run's part in one result."""

    run: RunFolder
    is_shared: bool  # not a draft's run, nor either side of a trial
    status: str | None
    _of_run: _RunDigest
    _of_subject: _SubjectDigest

    @property
    def model(self) -> str:
        return self._of_run.model

    @property
    def judge(self) -> str:
        return self._of_run.judge

    @property
    def setup(self) -> str:
        return self._of_run.setup

    def is_of_file(self, content_name: str) -> bool:
        return content_name.startswith(self._of_subject.figure)

    def answers(self, subject: Subject, setup: str, questions: list[str]) -> bool:
        """Whether it has these answers about this very subject, under this `setup_of` a plan."""
        answered = set(self._of_run.questions) - set(self._of_subject.lacking)
        return self.setup == setup and self._of_subject.shown == _shown(subject) and answered >= {*questions}


def judged_results(store: Store, task: str) -> dict[str, list[EarlierJudgment]]:
    """By the path of each result.json, oldest run first. A run that cannot be read says nothing."""
    cache = LineCache(store.local_folder / _CACHE_FOLDER / short_hash(task), _RunDigest)
    runs = list(store.runs_of(task))
    of_trials = sides_of_trials(runs)
    found: dict[str, list[EarlierJudgment]] = {}
    for folder, heading in reversed(runs):
        is_shared = heading.origin.kind == "shared" and folder.id not in of_trials
        key = f"{folder.id}-{sha256(store.stamp(folder).encode())[:_DIGITS]}"
        if digest := cache.get(key, partial(_read_digest, store, folder)):
            for subject in digest.subjects:
                judged = EarlierJudgment(folder, is_shared, subject.status, digest, subject)
                found.setdefault(subject.result_path, []).append(judged)
    return found


def _shown(subject: Subject) -> str:
    return sha256_of_json([[figure.sent for figure in subject.figures], subject.context, subject.fitted])[:_DIGITS]


def _read_digest(store: Store, folder: RunFolder) -> _RunDigest | None:
    with suppress(DamagedRecord):
        plan = store.plan(folder)
        run = StoredRun.of(plan, store.attempts(folder))
        subjects = list(_subject_digests(plan, run))
        return _RunDigest(setup_of(plan), model_of(plan), judge_of(plan), plan.questions, subjects)
    return None


def _subject_digests(plan: Plan, run: StoredRun) -> Iterator[_SubjectDigest]:
    """`plan` has the contexts as they were planned, before any planner replaced them."""
    answers, lacking = run.current_answers(), dict[str, set[str]]()
    for owed in run.owed_answers():
        lacking.setdefault(owed.subject, set()).add(owed.question)
    for subject in plan.subjects:
        yield _SubjectDigest(
            result_path=subject.result_path,
            figure=subject.figure.source[:_DIGITS],
            shown=_shown(subject),
            status=answer_fields(readable_values(answers, subject.key, 0))["status"],
            lacking=sorted(lacking.get(subject.key, ())),
        )
