"""A chip's morning report: the latest status of each target in each task, and what of that needs a person."""

from collections import Counter
from datetime import datetime
from typing import Literal

import msgspec

from qverdict.core.targets import Target
from qverdict.core.vocabulary import SUCCESS
from qverdict.core.wording import counted, judged_by, time_text
from qverdict.records.knowledge import OTHER, NextAction
from qverdict.reports.chip_news import Change
from qverdict.reports.evaluation import SecondOpinion

# A cell is shown in one group: its change, unless it is stale, or good with a doubt.
Group = Change | Literal["stale", "flagged", "doubtful"]
GROUP_TITLES: dict[Group, str] = {
    "new_failure": "Newly failing",
    "flagged": "Flagged by the learned judge",
    "still_failing": "Still failing",
    "judge_changed": "Changed with the judge",
    "doubtful": "Passed with a doubt",
    "recovered": "Recovered",
    "not_judged": "Not judged",
    "stale": "Stale",
    "ok": "Good",
}


class Cell(msgspec.Struct, frozen=True, kw_only=True):
    """The latest result of one target in one task."""

    target: str
    task: str
    result_id: str
    result_path: str
    finished_at: datetime | None
    status: str | None
    stale: bool
    change: Change
    decided_by: Literal["label", "model"] | None
    was: str | None  # the status that `change` is measured from
    news: str  # `change`, in a sentence
    reason: str | None
    next_action: NextAction | None
    doubts: list[str]  # why the model's status should get a person's look
    second_opinion: SecondOpinion | None  # the learned judge's, where that differs. It is the first of `doubts`
    run: str | None  # the newest shared run that gave it a status

    @property
    def title(self) -> str:
        return Target(self.target).label

    @property
    def is_failing(self) -> bool:
        return self.status not in (None, SUCCESS)

    @property
    def group(self) -> Group:
        if self.stale:
            return "stale"
        if self.second_opinion and not self.is_failing:
            return "flagged"
        return "doubtful" if self.doubts and self.change in ("ok", "recovered") else self.change

    @property
    def needs_attention(self) -> bool:
        return self.is_failing or (bool(self.doubts) and not self.stale)

    @property
    def rank(self) -> tuple[bool, int, bool, bool, bool]:
        """Sorts the most pressing first."""
        opinion, place = self.second_opinion, list(GROUP_TITLES).index(self.group)
        is_vague = not opinion or opinion.status == OTHER
        return not (self.is_failing or opinion), place, is_vague, not opinion, not self.doubts


class ChipReport(msgspec.Struct, frozen=True, kw_only=True):
    """What `chip` prints."""

    chip: str
    newest: datetime | None  # of its results
    age_days: float | None  # of that result
    stale: bool  # the whole chip: nothing has come in for longer than `stale_days`
    stale_days: float
    models: list[str]  # those whose statuses it shows
    cells: list[Cell]
    notes: list[str]
    problems: list[str]  # the tasks that could not be read

    @property
    def tasks(self) -> list[str]:
        return sorted({cell.task for cell in self.cells})

    @property
    def groups(self) -> dict[Group, list[Cell]]:
        """The groups that have cells, most pressing first."""
        cells = sorted(self.cells, key=lambda cell: cell.rank)
        found = {group: [cell for cell in cells if cell.group == group] for group in GROUP_TITLES}
        return {group: its_cells for group, its_cells in found.items() if its_cells}

    @property
    def needing_attention(self) -> list[Target]:
        """The targets with a failure or a doubt in any task."""
        return sorted({Target(cell.target) for cell in self.cells if cell.needs_attention})

    @property
    def headline(self) -> str:
        if not any(cell.status for cell in self.cells):
            return "No status could be read." if self.problems else "Nothing is judged yet."
        if not (targets := self.needing_attention):
            is_whole = all(cell.status and not cell.stale for cell in self.cells) and not (self.stale or self.problems)
            return "Nothing needs attention." if is_whole else "No failure is known."
        kinds = Counter(target.kind for target in targets)
        named = " and ".join(counted(count, kind) for kind, count in kinds.items())
        return f"{named} {'needs' if len(targets) == 1 else 'need'} attention."

    @property
    def summary(self) -> str:
        return f"{self.chip}: {self.headline} {self.freshness} {self.credit}".strip()

    @property
    def credit(self) -> str:
        return judged_by(self.models)

    @property
    def freshness(self) -> str:
        if self.newest is None or self.age_days is None:
            return "No result has a time, so their age is not known."
        when = f"{time_text(self.newest)}, {age_text(self.age_days)}"
        return f"Out of date: nothing was measured since {when}." if self.stale else f"Last measured {when}."


def age_text(days: float) -> str:
    hours = round(days * 24)
    if hours < 1:
        return "just now"
    return f"{counted(hours, 'hour') if hours < 48 else counted(int(days), 'day')} ago"
