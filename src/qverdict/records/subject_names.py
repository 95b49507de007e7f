"""What people call the subjects of a run: by its target where that is enough, and else by its result's id."""

import re
from collections import Counter
from collections.abc import Sequence

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.core.targets import Target
from qverdict.core.wording import listed
from qverdict.records.run import Subject
from qverdict.records.task_result import TaskResult

# What needs no quotes in a shell or a comment.
_ONE_WORD = re.compile(r"\w([\w./:+-]*\w)?")
_KEY_MARK = "~"


def own_keys(results: Sequence[TaskResult]) -> list[str]:
    """Each result's key in a run of them all. It is empty where the target is key enough."""
    counts = Counter(result.target for result in results)
    return [
        f"{result.target.key}{_KEY_MARK}{sha256(result.path.encode())[:8]}" if counts[result.target] > 1 else ""
        for result in results
    ]


def target_of(key: str) -> Target:
    return Target(key.partition(_KEY_MARK)[0])


class SubjectNames:
    """The names of one run's subjects, to print and to look up."""

    def __init__(self, run_id: str, subjects: Sequence[Subject]) -> None:
        self._run_id, self._subjects = run_id, subjects
        self._by_name: dict[str, list[Subject]] = {}
        self._by_target: dict[Target, list[Subject]] = {}
        for subject in subjects:
            self._by_target.setdefault(Target(subject.target), []).append(subject)
            for name in {subject.result_id, f"{subject.chip}/{subject.result_id}", subject.own_key} - {""}:
                self._by_name.setdefault(name, []).append(subject)

    def name_of(self, subject: Subject) -> str:
        """One word that `find` takes for this subject alone."""
        if not subject.own_key:
            return Target(subject.target).label
        names = (subject.result_id, f"{subject.chip}/{subject.result_id}")
        return next(
            (name for name in names if _ONE_WORD.fullmatch(name) and self._named(name) == [subject]), subject.key
        )

    def is_name(self, word: str) -> bool:
        """Whether a word of a comment is a result's id or a lab's name for a target, and not the start of a note."""
        target = Target.parse(word)
        if word in self._by_name or not (target and target.is_named and target in self._by_target):
            return word in self._by_name
        # A qubit may be called `A` or `left`, so without a digit it must be spelled as the lab does.
        return bool(re.search(r"\d", word)) or word == self._by_target[target][0].target

    def has(self, typed: str) -> bool:
        return bool(self._named(typed))

    def find(self, typed: str) -> Subject:
        found = self._named(typed)
        if len(found) == 1:
            return found[0]
        if found:
            choices = listed(map(self.name_of, found))
            raise Refusal(f"Run {self._run_id} has {len(found)} results of {typed}. Name one by its id: {choices}.")
        choices = listed(map(self.name_of, self._subjects))
        shown = Target.unmistakable(typed) or typed
        raise Refusal(f"Run {self._run_id} has no evaluation of {shown}. Choose from: {choices}.")

    def _named(self, typed: str) -> list[Subject]:
        """A target comes first, since an id may look like one."""
        target = Target.among(typed, self._by_target)
        of_target = self._by_target[target] if target else []
        return of_target if len(of_target) == 1 else self._by_name.get(typed, of_target)
