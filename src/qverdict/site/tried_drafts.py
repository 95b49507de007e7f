"""Each draft's latest trial as one answer, put together again from the pairs of runs that it made."""

from collections.abc import Sequence

import msgspec

from qverdict.core.vocabulary import GateRule
from qverdict.knowledge.draft_branches import DraftBranch
from qverdict.reports.overall import DraftAnswer, TaskAnswer
from qverdict.site.run_pages import ListedPair, ListedRun


class TriedDraft(msgspec.Struct, frozen=True):
    """One draft's latest trial."""

    run: ListedRun  # the newest of the draft's own
    answer: DraftAnswer
    pairs: list[ListedPair]  # worst first
    earlier: list[tuple[ListedRun, ListedPair]]  # the pairs of its other trials, newest first


class OpenDraft(msgspec.Struct, frozen=True):
    """A draft branch that is not merged, and its latest trial."""

    branch: DraftBranch
    trial: TriedDraft | None


def open_drafts(
    branches: Sequence[DraftBranch], runs: Sequence[ListedRun], pairs: Sequence[ListedPair], rules: Sequence[GateRule]
) -> list[OpenDraft]:
    """The worst first."""
    tried = _tried_drafts(runs, pairs, rules)
    drafts = [OpenDraft(branch, tried.get(branch.name)) for branch in branches]
    return sorted(
        drafts, key=lambda draft: draft.trial.pairs[0].answer.severity if draft.trial else (True, True, 0, "")
    )


def _tried_drafts(
    runs: Sequence[ListedRun], pairs: Sequence[ListedPair], rules: Sequence[GateRule]
) -> dict[str, TriedDraft]:
    """By the draft's branch, or else its origin; the newest first, as the pairs are."""
    by_id = {run.id: run for run in runs}
    of_draft: dict[str, list[ListedPair]] = {}
    for pair in (pair for pair in pairs if pair.is_draft):
        of_draft.setdefault(by_id[pair.b].branch or by_id[pair.b].origin, []).append(pair)

    found = {}
    for name, own in of_draft.items():
        trial, newest = own[0].trial, {(pair.answer.task, pair.examples): pair for pair in reversed(own)}
        latest = [newest[part] for part in trial.parts if part in newest] if trial and trial.parts else own[:1]
        answers = [pair.answer for pair in latest]
        answers += [TaskAnswer.untested(part, rules) for part in trial.untested] if trial else []
        found[name] = TriedDraft(
            by_id[own[0].b],
            DraftAnswer.over(answers, trial.passed_over if trial else ()),
            sorted(latest, key=lambda pair: pair.answer.severity),
            [(by_id[pair.b], pair) for pair in own if pair not in latest],
        )
    return found
