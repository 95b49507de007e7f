"""The open drafts, and a page for each. A draft that cannot be read spoils only its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from qverdict.core.errors import Refusal
from qverdict.core.files import legible
from qverdict.core.vocabulary import GateRule
from qverdict.knowledge.draft_branches import draft_branches
from qverdict.knowledge.drafts import draft_at_ref
from qverdict.records.search import Search
from qverdict.reports.prompt_diff import word_diff
from qverdict.site import addresses
from qverdict.site.draft_changes import changes_of
from qverdict.site.listed_runs import ListedRun
from qverdict.site.renderer import Renderer
from qverdict.site.run_pages import ListedPair
from qverdict.site.shown_tasks import picture_url, shown_task
from qverdict.site.tried_drafts import BranchState, OpenDraft, latest_trial, tried_tasks
from qverdict.store.run_files import Store
from qverdict.store.search_files import searches_of
from qverdict.workspace.checkout import Workspace


class DraftPages:
    """Finds the draft branches, and writes their pages."""

    def __init__(self, workspace: Workspace, renderer: Renderer, store: Store) -> None:
        self._workspace, self._renderer = workspace, renderer
        self._searches_of = cache(partial(searches_of, store))
        self.branches = draft_branches(workspace)

    def write(
        self, runs: Sequence[ListedRun], pairs: Sequence[ListedPair], rules: Sequence[GateRule]
    ) -> list[OpenDraft]:
        """Writes the pages and lists the drafts: the worst first, and the latest among equals."""
        workspace, unit = self._workspace, self._renderer.site.unit
        trials, drafts, tip = tried_tasks(runs, pairs), [], workspace.default_branch.commit
        forks = workspace.git.merge_bases(tip, [branch.commit for branch in self.branches]) if tip else {}
        for branch in self.branches:
            own = [tried for tried in trials if tried.names(branch)]
            tasks = sorted({tried.run.task for tried in own})
            fork = forks[branch.commit]
            read_state = partial(BranchState.of, workspace, branch, tasks)
            state = unit(f"state of {branch.name}", (branch, fork, tasks), BranchState, read_state)
            draft = OpenDraft(branch, state.edited_at, latest_trial(branch, state, own, rules))
            search = self._search_behind(draft)
            write = partial(self._write_page, draft, search)
            errors = unit(f"draft {branch.name}", (draft, fork, search), list[str], write)
            drafts.append(replace(draft, branch=replace(branch, error=errors[0])) if errors else draft)
        return sorted(drafts, key=lambda draft: (draft.severity, -draft.edited_at.timestamp()))

    def _search_behind(self, draft: OpenDraft) -> Search | None:
        """The search whose proof is one of the draft's trials. That still holds after a rebase."""
        trials = [*draft.trial.tasks, *draft.trial.earlier] if draft.trial else []
        commits = {tried.run.origin.commit for tried in trials}
        searches = (search for task in draft.branch.tasks for search in self._searches_of(task))
        return next((search for search in searches if search.commit and search.commit in commits), None)

    def _write_page(self, draft: OpenDraft, search: Search | None) -> list[str]:
        """Gives what is wrong with the draft, since some faults show only when its prompts are made."""
        name = draft.branch.name
        variables: dict[str, Any] = {"changes": [], "tasks": [], "is_sample": False, "error": draft.branch.error}
        try:
            if not draft.branch.error:
                self._read_into(variables, draft)
        except Refusal as refusal:
            variables["error"] = legible(str(refusal))
        variables |= {"search": search, "word_diff": word_diff}
        url = partial(picture_url, self._renderer)
        self._renderer.page(
            addresses.draft(name), f"Draft: {name}", "draft.html", draft=draft, picture_url=url, **variables
        )
        return [variables["error"]] if variables["error"] else []

    def _read_into(self, variables: dict[str, Any], opened: OpenDraft) -> None:
        """The changes come first, so that they are shown even if a task then fails to load."""
        draft = draft_at_ref(self._workspace, opened.branch.name, opened.branch.commit)
        variables["changes"], folders = list(changes_of(draft)), draft.source.folders
        names = [name for name in draft.changed_tasks if name in folders]
        if draft.changes_templates and not names:
            # A template reaches every task. The one that it did most harm to shows what it does.
            worst_first = [tried.run.task for tried in opened.trial.tasks] if opened.trial else []
            names, variables["is_sample"] = [name for name in (*worst_first, *folders) if name in folders][:1], True
        variables["tasks"] = [
            shown_task(self._workspace, self._renderer, draft.load(name), folders[name]) for name in names
        ]
