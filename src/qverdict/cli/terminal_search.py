"""The terminal's part in `improve`: the budget, the question, each round, and the result."""

from collections.abc import Iterator
from contextlib import contextmanager

from qverdict.cli.output import (
    ask_to_go_ahead,
    check_can_ask,
    print_json,
    print_warnings,
    progress_bar,
    to_stderr,
    to_stdout,
)
from qverdict.core.progress import Progress
from qverdict.core.wording import counted, listed
from qverdict.history import History
from qverdict.improving.improvement import Improvement, ImproveSupervisor, Quote
from qverdict.improving.rounds import MOST_EDITOR_CALLS, MOST_SHOWN
from qverdict.models.caller import signals_cancel
from qverdict.records.search import CandidateEdit


class TerminalSearch(ImproveSupervisor):
    """Shows a person what a search will cost, asks for a yes, and prints how it goes."""

    def __init__(self, history: History, *, yes: bool, as_json: bool) -> None:
        self._history, self._yes, self._as_json = history, yes, as_json

    def check(self, quote: Quote) -> None:
        calls = quote.calls
        copies = f"; {quote.near_copies:,} more are near-copies of those, and are left out" if quote.near_copies else ""
        lines = [
            f"Improving {quote.task}",
            f"  Judge    {quote.judge.title} at {quote.judge.endpoint}",
            f"  Editor   {quote.editor.title} at {quote.editor.endpoint}; at most {MOST_EDITOR_CALLS} calls, with up "
            f"to {MOST_SHOWN} figures each",
            f"  Figures  {calls.studied:,} to study, {quote.held_out:,} held out for the proof{copies}",
            f"  Calls    at most {calls.total:,}: {calls.search:,} for the editor and the search, {calls.proof:,} for "
            "the proof, and the rest to repeat what it changes",
            f"  Tokens   at the judge's rate and without repeats, {quote.tokens}",
        ]
        to_stderr("\n".join([*lines, *(f"Note: {note}" for note in quote.notes)]))
        if not self._yes:
            check_can_ask()

    def confirm(self) -> None:
        if not self._yes:
            ask_to_go_ahead()

    @contextmanager
    def watching(self, doing: str) -> Iterator[Progress]:
        with signals_cancel(), progress_bar(doing, "calls") as progress:
            yield progress

    def see_candidate(self, candidate: CandidateEdit, studied: int) -> None:
        name = f"Round {candidate.round}, edit {candidate.number}" if candidate.number else "At the start"
        if candidate.same_as:
            to_stderr(f"{name}: the same as edit {candidate.same_as}.")
        elif standing := candidate.standing:
            accepts = counted(standing.false_accepts, "false accept")
            to_stderr(f"{name}: {standing.right} of {studied} right, {accepts}. {candidate.why}".strip())
        else:
            to_stderr(f"{name}: rejected. {candidate.rejected}")

    def see_improvement(self, improvement: Improvement) -> None:
        search, comparison = improvement.search, improvement.comparison
        if self._as_json:
            print_json(improvement)
            to_stderr(improvement.headline)
        else:
            to_stdout("\n".join(_report(improvement)))
        standing = self._history.store.holds.standing()
        ids = [search.id, *((comparison.a, comparison.b) if comparison else ())]
        print_warnings(str(standing[name]) for name in ids if name in standing)


def _report(improvement: Improvement) -> Iterator[str]:
    search, comparison = improvement.search, improvement.comparison
    if search.best:
        edit = search.candidates[search.best]
        yield f"\nThe best is edit {search.best}. {edit.why}".rstrip()
        for side, lines in (("Was", edit.removed), ("Now", edit.added)):
            yield from (f"  {'' if at else side:3}  {line}" for at, line in enumerate(lines.splitlines()))
    # Half of a proof would only mislead.
    if comparison and improvement.finished:
        yield f"\n{comparison.headline}"
        yield from comparison.evidence
        yield f"The proof: qverdict compare {comparison.a} {comparison.b}"
    yield f"\n{improvement.outcome}"
    yield f"It took {counted(improvement.calls, 'call')}, and the editor saw {counted(len(search.seen), 'result')}."
    if improvement.branch and search.newly_accepted:
        yield (
            f"In the search it accepted {listed(search.newly_accepted)}, against the label. "
            "If that repeats, its pull request fails the gate."
        )
    if search.doubts:
        yield "\nLabels to check; `qverdict label RESULT_ID --status CODE` settles one:"
        yield from (f"  {doubt.result_id} ({doubt.label or 'no label'}): {doubt.why}" for doubt in search.doubts)
    if improvement.pull_request_command:
        yield f"\nTo open its pull request: {improvement.pull_request_command}"
