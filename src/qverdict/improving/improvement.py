"""`improve` from end to end: the budget, the search, its record, the proof, and the draft branch."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from qverdict import __version__
from qverdict.core.errors import Refusal, Unfinished
from qverdict.core.hashing import sha256, short_hash
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.progress import Progress, ignore_progress
from qverdict.history import History
from qverdict.improving.call_budget import CallBudget
from qverdict.improving.commit_message import commit_message
from qverdict.improving.consultation import Consultation
from qverdict.improving.edits import TaskFile
from qverdict.improving.proof import is_unfinished, prove
from qverdict.improving.rounds import Climb, Wording, search_edits
from qverdict.improving.split import split_labelled
from qverdict.improving.waves import ReplyLog, Waves
from qverdict.knowledge.draft_branches import check_may_be_a_draft, commit_apart, push_branch
from qverdict.knowledge.sources import edits_since, shared_knowledge, working_tree
from qverdict.labelled_set import TaskResults
from qverdict.models.caller import Caller, until_stopped
from qverdict.models.tokens.estimates import Budget
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.prompts import HOW_TO_SHORTEN
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.model_config import ModelConfig
from qverdict.records.search import CandidateEdit, DoubtedLabel, Search
from qverdict.reports.comparison import Comparison
from qverdict.runner.asker import CallAllowance
from qverdict.runner.plan_builder import RunOptions
from qverdict.runner.task_names import check_task_exists
from qverdict.runner.trial import trust_only_the_default_branch
from qverdict.store.run_files import new_run_id
from qverdict.store.search_files import add_search, searches_of
from qverdict.workspace.git import REMOTE

_GO_ON = "Run the same command again to go on: no answer is paid for twice."
_TOKENS_FOR_REASONS = 1024


@dataclass(frozen=True)
class ImproveOptions:
    """What a user chooses for `improve`."""

    model: str | None = None
    editor: str | None = None  # by default the judge
    max_calls: int | None = None
    branch: str | None = None
    allow_remote: bool = False
    push: bool = False


@dataclass(frozen=True)
class Quote:
    """What a search will take, before any call."""

    task: str
    judge: ModelConfig
    editor: ModelConfig
    calls: CallBudget
    held_out: int
    near_copies: int
    tokens: Budget  # if every call were one of the judge's
    notes: list[str]


class Improvement(msgspec.Struct, frozen=True, kw_only=True):
    """What `improve` came to."""

    branch: str | None  # None if nothing was better
    headline: str  # the proof's, and then the outcome
    outcome: str  # the branch that was made, or why none was
    calls: int  # that this command paid for
    seen: list[str]
    comparison: Comparison | None  # on the held-out figures alone
    finished: bool  # if not, the same command goes on
    pull_request_command: str | None
    search: Search


class ImproveSupervisor:
    """Whoever started `improve`. This one allows everything and shows nothing."""

    def check(self, quote: Quote) -> None:
        """Sees the budget before any server is contacted. May raise Refusal."""

    def confirm(self) -> None:
        """Has the last word, once the servers have passed their checks. May raise Refusal."""

    @contextmanager
    def watching(self, doing: str) -> Iterator[Progress]:
        yield ignore_progress

    def see_candidate(self, candidate: CandidateEdit, studied: int) -> None:
        """Sees each version as its round ends."""

    def see_improvement(self, improvement: Improvement) -> None:
        """Sees the result before it is pushed."""


def improve(
    history: History, task: str, options: ImproveOptions, supervisor: ImproveSupervisor | None = None
) -> Improvement:
    """Searches for a better task.md, and makes it a draft branch if the held-out figures bear it out."""
    supervisor = supervisor or ImproveSupervisor()
    improver = _Improver(history, task, options, supervisor)
    with _sole_use_of_log(history, task) as log:
        improvement = improver.prove(improver.search(log))
        # Without a revision, the next search may meet other weights under the same name.
        if improvement.finished and not (improver.judge.revision and improver.editor.revision):
            log.discard()
    supervisor.see_improvement(improvement)
    if options.push:
        history.store.push()
        if improvement.branch:
            push_branch(history.workspace, improvement.branch)
    return improvement


class _Improver:
    def __init__(self, history: History, task: str, options: ImproveOptions, supervisor: ImproveSupervisor) -> None:
        self._history, self._task, self._options, self._supervisor = history, task, options, supervisor
        self._workspace = workspace = history.workspace
        history.store.branch.check_can_record(and_push=options.push)
        if options.branch:
            self._check_is_free(options.branch)
        self._notes = trust_only_the_default_branch(history, checkout_is_draft=False, draft=None)
        source = shared_knowledge(workspace)
        check_task_exists(workspace, working_tree(workspace), task)
        if not questionnaire_of(task).uses_knowledge:
            raise Refusal(f"{task} is asked with its own prompts, which no edit changes. Name another task.")
        if task not in source.folders:
            raise Refusal(
                f"{workspace.default_branch.name} has no task.md of {task} to start from. Commit one there: "
                f"`qverdict knowledge new {task}` writes it."
            )
        self._results = TaskResults(history, source.load(task).knowledge)
        self._file = TaskFile(source, task, self._results.every)
        if self._file.path in edits_since(workspace, workspace.default_branch.commit):
            self._notes.append(f"The search starts from {workspace.default_branch.name}, without this checkout's edit.")

        self._run_options = RunOptions(
            models=(options.model,) if options.model else (), questions=(DIAGNOSIS,), allow_remote=options.allow_remote
        )
        self.judge = self._run_options.model_in(workspace)
        editor = workspace.config.model(options.editor or self.judge.name).allowing_remote(options.allow_remote)
        for model, flag in ((self.judge, "--model"), (editor, "--editor")):
            if model.is_built_in:
                raise Refusal(f"{model.name} reads no prose. Name a vision model of {CONFIG_FILE} with {flag}.")
        # It has to write the whole file.
        room = len(self._file.text.encode()) // 3 + _TOKENS_FOR_REASONS
        self.editor = editor.with_output_limit(max(editor.max_output_tokens, room))
        self._split = split_labelled(self._results)
        self._budget = CallBudget.of(self._split, options.max_calls)
        self._allowance = CallAllowance(self._budget.total, _GO_ON)

    def search(self, log: ReplyLog) -> Search:
        budget, figures, root = self._budget, self._results.figures, self._workspace.root
        waves = Waves(log, budget.search, self._allowance, figures.content_of)
        with ExitStack() as stack:
            judge, editor = (stack.enter_context(closing(Caller(model, root))) for model in (self.judge, self.editor))
            studied = self._split.studied[: budget.studied]
            models = Consultation(self._history, self._file, studied, figures, self._run_options, waves, judge, editor)
            estimates = models.estimates()
            judge.expect(max(estimates), "The status prompt", HOW_TO_SHORTEN)
            editor.expect(models.least_for_the_editor(), "With its reply, the editor's prompt", "Name another --editor")
            calls = [estimates[at % len(estimates)] for at in range(budget.search + budget.proof)]
            tokens, split = Budget.of(self.judge, judge.estimator.method, calls), self._split
            notes = [*self._notes, *(["Replies from an earlier search are used again."] if log.outcomes else [])]
            self._supervisor.check(
                Quote(
                    self._task, self.judge, self.editor, budget, len(split.held_out), split.near_copies, tokens, notes
                )
            )
            judge.connect()
            editor.connect()
            self._supervisor.confirm()
            labels = {key: figure.label for key, figure in models.figures.items()}
            with until_stopped() as stop, self._supervisor.watching("Searching") as waves.progress:
                climb = search_edits(labels, self._file.text, models, self._report_round)
        if stop.is_cancelled or stop.cause:
            cause = f": {stop.cause.rstrip('.')}" if stop.cause else ""
            raise Unfinished(f"The search stopped{cause}. {_GO_ON}")
        return self._record(climb, models, waves.spent)

    def prove(self, search: Search) -> Improvement:
        if not (search.branch and search.commit):
            return self._outcome(search, f"No branch was made: {_why_no_edit(search)}")
        try:
            comparison = prove(
                self._history,
                search,
                self._split.held_out,
                self._run_options,
                self._allowance,
                lambda: self._supervisor.watching("Proving"),
            )
        except Refusal as refusal:
            raise Unfinished(f"The search is done, but not its proof: {refusal} {_GO_ON}") from refusal
        failures = comparison.gate.failures if comparison.gate else []
        if is_unfinished(self._history, comparison):
            return self._outcome(search, f"The proof is unfinished. {_GO_ON}", comparison, finished=False)
        if failures or comparison.fixed <= comparison.broke:
            why = failures[0].reason if failures else "the edit fixes no more than it breaks"
            return self._outcome(search, f"No branch was made: on the held-out figures, {why}.", comparison)
        git = self._workspace.git
        if git.branches().get(search.branch, search.commit) != search.commit:
            raise Unfinished(f"The edit is proved, but the branch {search.branch} is taken. Rename that. {_GO_ON}")
        sentence = f"The draft branch {search.branch} has this edit already."
        if search.branch not in git.branches():
            git.set_branch(search.branch, search.commit)
            sentence = f"Made the draft branch {search.branch}."
        self._history.store.commit_records(f"Record the proof of {search.branch}")
        return self._outcome(search, sentence, comparison, branch=search.branch)

    def _outcome(
        self,
        search: Search,
        sentence: str,
        comparison: Comparison | None = None,
        *,
        branch: str | None = None,
        finished: bool = True,
    ) -> Improvement:
        name, base = shlex.quote(branch or ""), shlex.quote(self._workspace.default_branch.name)
        opening = f"gh pr create --fill --base {base} --head {name}"
        # `--fill` reads a local branch, which whoever started a workflow does not have.
        first = f"git fetch {REMOTE} {name}:{name}" if self._options.push else f"git push -u {REMOTE} {name}"
        return Improvement(
            branch=branch,
            headline=f"{comparison.headline} {sentence}" if comparison else sentence,
            outcome=sentence,
            calls=self._budget.total - (self._allowance.left or 0),
            seen=search.seen,
            comparison=comparison,
            finished=finished,
            pull_request_command=f"{first} && {opening}" if branch else None,
            search=search,
        )

    def _report_round(self, climb: Climb) -> None:
        for version in climb.versions:
            if version.round == climb.versions[-1].round:
                self._supervisor.see_candidate(self._candidate(climb, version), len(climb.labels))

    def _candidate(self, climb: Climb, version: Wording) -> CandidateEdit:
        removed, added = self._file.changed_lines(version.proposal.text) if version.rulings else ("", "")
        first = next(v for v in climb.versions if v.proposal.text == version.proposal.text)
        return CandidateEdit(
            number=version.number,
            round=version.round,
            parent=version.parent,
            why=version.proposal.why,
            removed=removed,
            added=added,
            standing=climb.standing(version) if version.rulings else None,
            rejected=version.proposal.rejected,
            same_as=first.number if version.rulings and first is not version else None,
        )

    def _record(self, climb: Climb, models: Consultation, calls: int) -> Search:
        """Stores the search, unless it has only retraced an earlier one."""
        store, best, figures = self._history.store, climb.best, models.figures
        doubts = [
            DoubtedLabel(figures[key].subject.result_id, figures[key].label, f"the editor doubts it: {why}")
            for key, why in climb.doubted.items()
        ]
        search = Search(
            id=new_run_id(),
            created_at=datetime.now(UTC),
            qverdict=__version__,
            task=self._task,
            knowledge_version=self._file.shared.knowledge.version,
            judge=self.judge.as_recorded(),
            editor=self.editor.as_recorded(),
            studied=len(figures),
            held_out=len(self._split.held_out),
            near_copies=self._split.near_copies,
            calls=calls,
            candidates=[self._candidate(climb, version) for version in climb.versions],
            seen=sorted({figures[key].subject.result_id for key in models.seen}),
            doubts=[*self._split.disputed, *doubts, *_never_followed(climb, models)],
            newly_accepted=sorted(figures[key].subject.result_id for key in climb.newly_accepted(best)),
        )
        if best.number:
            search = self._with_branch(msgspec.structs.replace(search, best=best.number), best.proposal.text)
        for earlier in searches_of(store, self._task):
            is_retraced = _course(earlier) == _course(search) and search.commit in (None, earlier.commit)
            if is_retraced and self._workspace.git.commit_of(earlier.commit or "HEAD"):
                return earlier
        if best.number and not search.commit:
            files = {self._file.path: self._file.as_committed(best.proposal.text)}
            tip = str(self._workspace.default_branch.commit)
            commit = commit_apart(self._workspace, tip, files, commit_message(search))
            search = msgspec.structs.replace(search, commit=commit)
        subjects = (figure.subject for figure in figures.values())
        add_search(store, search, store.holds.ignored_results({s.result_path: s.figures for s in subjects}))
        return search

    def _with_branch(self, search: Search, text: str) -> Search:
        """A later search that comes to the same edit proves its branch again. One that was worked on is left alone."""
        tips, earlier = self._workspace.git.branches(), searches_of(self._history.store, self._task)
        commits = {other.commit for other in earlier if other.best and _edit(other) == _edit(search)}
        first = self._options.branch or f"improve-{self._task}-{sha256(text.encode())[:6]}"
        names = chain([first], (f"{first}-{number}" for number in count(2)))
        name = next(name for name in names if name not in tips or tips[name] in commits)
        return msgspec.structs.replace(search, branch=name, commit=tips.get(name))

    def _check_is_free(self, branch: str) -> None:
        check_may_be_a_draft(self._workspace, branch)
        for other in self._workspace.git.branches():
            if other == branch or other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
                raise Refusal(f"The branch {other} already exists. Choose another name.")


@contextmanager
def _sole_use_of_log(history: History, task: str) -> Iterator[ReplyLog]:
    path = Path(history.workspace.local_folder, "searches", f"{short_hash(task)}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path.with_suffix(".lock")).acquire(timeout=0)
    except Timeout as error:
        raise Refusal(f"Another process here is improving {task}. Wait for it, or stop it.") from error
    with held:
        yield ReplyLog(path)


def _why_no_edit(search: Search) -> str:
    start, *edits = search.candidates
    if start.standing and start.standing.right == search.studied:
        return "the judge gets every studied figure right."
    if edits and all(edit.rejected for edit in edits):
        return f"every edit was rejected, so try a stronger model with --editor. The last one: {edits[-1].rejected}"
    return "no edit did better in the search."


def _edit(search: Search) -> object:
    return search.knowledge_version, search.candidates[search.best or 0].diff


def _course(search: Search) -> object:
    return search.knowledge_version, search.judge.answering_settings(), search.candidates, search.branch, search.doubts


def _never_followed(climb: Climb, models: Consultation) -> Iterator[DoubtedLabel]:
    """The labels that every version answered against in one way, where an edit got most others of the kind right."""
    scored, best = [version.rulings for version in climb.versions if version.rulings], climb.best
    for (label, said), keys in climb.mistakes(best).items() if best.number else ():
        is_rare = 4 * len(keys) <= list(climb.labels.values()).count(label)
        for key in keys if is_rare else ():
            if all(rulings[key].status == said for rulings in scored):
                why = f"every version of task.md had it judged {said}"
                yield DoubtedLabel(models.figures[key].subject.result_id, label, why)
