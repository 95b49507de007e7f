"""Plans a draft's trial on one task: which results, in which modes, and which questions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.vocabulary import ExampleMode
from qverdict.history import History
from qverdict.knowledge.drafts import Draft
from qverdict.knowledge.sources import KnowledgeInputs
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.knowledge import Knowledge, Origin, StatusNames
from qverdict.records.run import AnswerId, Plan, TrialFacts, UntestedPart, version_of
from qverdict.records.task_result import TaskResult
from qverdict.reports.comparison import REACHES_NO_PROMPT, TRY_A_MODEL, example_labels, reads_no_prose
from qverdict.reports.finding import HeldOutEffects
from qverdict.reports.overall import TaskAnswer
from qverdict.reports.prompt_diff import changed_questions
from qverdict.results.selection import NothingSelected, SelectedResults, latest_on_each_chip, narrowed
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.trial_rounds import RECHECKS
from qverdict.workspace.git import branch_named_by

Sides = tuple[RunInProgress, RunInProgress]  # the shared side's run, and the draft's
# From all of a task's results and the latest ones: those to try beside the labelled set.
ChooseUnlabelled = Callable[[str, Sequence[TaskResult], list[TaskResult]], list[TaskResult]]


class UntestedTask(TaskAnswer, frozen=True, kw_only=True):
    """A changed task for which no run was made. It has a comparison's keys, so that scripts need no second shape."""

    a: None = None
    b: None = None
    cure: str | None
    warnings: list[str]
    has_no_results: bool = False
    settings_differ: tuple[str, ...] = ()
    rows: tuple[None, ...] = ()
    labelled: int = 0
    fixed: int = 0
    broke: int = 0
    unstable: int = 0
    held_out: HeldOutEffects = HeldOutEffects()
    p_value: None = None
    false_accepts: dict[str, int] = msgspec.field(default_factory=lambda: {"a": 0, "b": 0})

    @property
    def part(self) -> UntestedPart:
        return UntestedPart(self.task, self.headline, self.cure)


class TrialPlanner:
    """Plans both sides of one task."""

    def __init__(self, history: History, draft: Draft, task: str, options: RunOptions) -> None:
        self._history, self._task, self._options = history, task, options
        self._shared, self._drafted = draft.base.load(task), draft.load(task)
        self._is_removed = task in draft.base.folders and task not in draft.source.folders
        self._results = TaskResults(history, self._shared.knowledge)

    def plan(self, choose_unlabelled: ChooseUnlabelled) -> list[Sides] | UntestedTask:
        """A pair of runs for each mode that the edit reaches, or why there are none."""
        if not questionnaire_of(self._task).uses_knowledge:
            return self._untested(f"Not tested: {self._task} is asked with its own prompts, which no draft changes.")
        reaches_a_model = _version(self._shared) != _version(self._drafted)
        if not reaches_a_model:
            return self._untested(REACHES_NO_PROMPT)
        self._check_renames_merge_nothing()
        tried = self._results.labelled_or_doubted()
        try:
            selected = self._select(tried, choose_unlabelled)
        except NothingSelected as nothing:
            is_harmless = self._is_removed and not self._results.every
            cure = None if is_harmless else "Add results that it can be tried on, or widen the options."
            return msgspec.structs.replace(self._untested(f"Not tested. {nothing}", cure), has_no_results=True)
        builder = PlanBuilder(self._history, self._task, selected, self._results.figures)
        if not (found := self._in_the_modes_that_matter(builder)):
            if (model := self._options.model_in(self._history.workspace)).is_built_in:
                return self._untested(reads_no_prose(model), TRY_A_MODEL)
            return self._untested(REACHES_NO_PROMPT)
        facts = self._facts(found[0][1].plan, selected, tried)
        return [self._as_trial(sides, facts) for sides in found]

    def _untested(self, headline: str, cure: str | None = None) -> UntestedTask:
        answer = TaskAnswer.untested(UntestedPart(self._task, headline, cure), self._history.trusted.config.gate)
        return UntestedTask(**msgspec.structs.asdict(answer), cure=cure, warnings=self._drafted.knowledge.warnings)

    def _check_renames_merge_nothing(self) -> None:
        """A merge would hide every mistake between the two statuses."""
        names, by_new_name = StatusNames.of(self._drafted.knowledge), dict[str, str]()
        for code in self._shared.knowledge.reference.codes:
            if (other := by_new_name.setdefault(names.offered_as(code), code)) != code:
                raise Refusal(
                    f"{self._drafted.knowledge.folder}: `renamed_statuses` makes one status of {other} and {code}. "
                    "That is no rename: take it out, and relabel those figures with `qverdict label`."
                )

    def _select(self, tried: Sequence[KnownResult], choose_unlabelled: ChooseUnlabelled) -> SelectedResults:
        every, is_added = self._results.every, self._history.trusted.is_added
        # Apart, so that a result which the draft adds hides no other.
        latest = latest_on_each_chip(result for result in every if not is_added(result))
        others = choose_unlabelled(self._task, every, latest) + latest_on_each_chip(filter(is_added, every))
        seen = {(known.figure.pixels, known.result.target) for known in tried if known.figure}
        unseen = [
            known.result
            for known in self._results.known(others)
            if not (known.figure and (known.settled.label or (known.figure.pixels, known.result.target) in seen))
        ]
        usual = [*(known.result for known in tried), *unseen]
        return narrowed(self._results.files, self._task, every, usual, self._options.selection)

    def _in_the_modes_that_matter(self, builder: PlanBuilder) -> list[Sides]:
        def sides_in(mode: ExampleMode) -> Sides:
            options = replace(self._options, examples=mode)
            return builder.build(self._shared, options), builder.build(self._drafted, options)

        mode = self._options.examples
        asked_for = a, b = sides_in(mode)
        if b.plan.settings.model.is_built_in:
            return [asked_for] if example_labels(a.plan) != example_labels(b.plan) else []
        found = [asked_for] if _changed_questions(asked_for) else []
        if not found or (mode == "zero-shot" and examples_differ(self._shared.knowledge, self._drafted.knowledge)):
            other = sides_in("in-context" if mode == "zero-shot" else "zero-shot")
            found += [other] if _changed_questions(other) else []
        return found

    def _as_trial(self, sides: Sides, facts: TrialFacts) -> Sides:
        """The runs, requiring only what the edit can change and the status."""
        a, b = sides
        model, needed = b.plan.settings.model, {DIAGNOSIS}
        if not (model.is_learned or self._options.is_status_alone):
            needed.update(
                self._options.questions, b.plan.all_questions if model.is_baseline else _changed_questions(sides)
            )
        required = [question for question in b.plan.all_questions if question in needed]
        rest = [AnswerId(s.key, q, 0) for s in b.plan.subjects for q in b.plan.all_questions if q not in needed]
        shared = msgspec.structs.replace(a.plan, required=required)
        draft = msgspec.structs.replace(b.plan, required=required, compared_with=a.plan.id, trial=facts)
        return (
            replace(a, plan=shared, wanted=shared.answer_ids(), optional=rest),
            replace(b, plan=draft, wanted=draft.answer_ids(), optional=rest),
        )

    def _facts(self, plan: Plan, selected: SelectedResults, tried: Sequence[KnownResult]) -> TrialFacts:
        store = self._history.store
        earlier = [(folder, heading) for folder, heading in store.runs_of(self._task) if heading.compared_with]
        own = (folder for folder, heading in earlier if _draft_name(heading.origin) == _draft_name(plan.origin))
        last = next(self._history.plans(own), None)
        at_first = last.trial.first_labels if last and last.trial and self._is_still_open(last, plan) else {}
        today = {
            known.result.judged(known.figure).key: known.status or ""
            for known in self._results.known(selected.results)
            if known.figure
        }
        paths = {result.path for result in selected.results}
        skipped = {skipped.result_id for skipped in selected.skipped}
        left_out = (k.result for k in tried if k.settled.label and k.result.path not in paths)
        return TrialFacts(
            # A built-in judge always answers alike.
            rechecks=0 if plan.settings.model.is_built_in else RECHECKS,
            drafts_tried=len({plan.knowledge_version, *(heading.knowledge_version for _, heading in earlier)}),
            times_tried_before=len(
                {h.compared_with for _, h in earlier if h.knowledge_version == plan.knowledge_version}
            ),
            labelled_left_out=sum(result.id not in skipped for result in left_out),
            first_labels={key: at_first.get(key, status) for key, status in today.items()},
        )

    def _is_still_open(self, earlier: Plan, now: Plan) -> bool:
        """Whether an earlier trial under the same name was of this draft, and not of one that has been merged."""
        workspace, commit = self._history.workspace, earlier.origin.commit
        tip = workspace.default_branch.commit
        if earlier.knowledge_version == _version(self._shared):
            return False
        return commit == now.origin.commit or not (commit and tip and workspace.git.is_ancestor(commit, tip))


def _version(inputs: KnowledgeInputs) -> str:
    return version_of(inputs.knowledge, inputs.templates)


def _draft_name(origin: Origin) -> str:
    return branch_named_by(origin.name)


def _changed_questions(sides: Sides) -> set[str]:
    a, b = (run.plan for run in sides)
    # Subjects with the same prompts on each side differ in the same questions.
    alike = {
        (one.prompt_set, other.prompt_set): (one, other) for one, other in zip(a.subjects, b.subjects, strict=True)
    }
    return {question for one, other in alike.values() for question in changed_questions(a, one, b, other)}


def examples_differ(shared: Knowledge, drafted: Knowledge) -> bool:
    """Whether a draft changes the examples, other than by renaming their statuses."""
    names = StatusNames.of(drafted)
    renamed = [msgspec.structs.replace(e, status=e.status and names.offered_as(e.status)) for e in shared.examples]
    return renamed != drafted.examples
