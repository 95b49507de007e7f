"""The gate as a commit status on a pull request's head. A job that a comment starts has no other way to its checks."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from qverdict.github.github_client import GitHubError
from qverdict.github.pull_request import PullRequest
from qverdict.reports.finding import FINDING_TITLES
from qverdict.reports.overall import DraftAnswer
from qverdict.workspace.workflow_files import GATE_STATUS

_LONGEST_DESCRIPTION = 140


@dataclass(frozen=True)
class GateStatus:
    """What a commit's checks say of the gate."""

    state: Literal["success", "failure", "pending", "error"]
    text: str

    @classmethod
    def of(cls, answer: DraftAnswer) -> "GateStatus":
        if answer.gate.passes:
            return cls("success", f"{FINDING_TITLES[answer.finding]}. {answer.gate.sentence}")
        return cls("failure", f"The gate fails: {'; '.join(failure.reason for failure in answer.gate.failures)}")

    @property
    def description(self) -> str:
        """The text as GitHub takes it: short, and with no character of four bytes."""
        text = re.sub("[\U00010000-\U0010ffff]", "?", " ".join(self.text.split()))
        return text if len(text) <= _LONGEST_DESCRIPTION else f"{text[: _LONGEST_DESCRIPTION - 1]}…"


class _Posted(msgspec.Struct):
    context: str
    state: str
    description: str | None = None


def post_status(pull: PullRequest, status: GateStatus, *, only_over_a_result: bool = False) -> bool:
    """Returns whether the head has this status now. It cannot where the job lacks `statuses: write`.

    `only_over_a_result` leaves alone a commit whose trial has not begun, is under way, or could not be made.
    """
    try:
        # Newest first.
        posted = pull.api.pages(f"commits/{pull.commit}/statuses", list[_Posted])
        last = next((found for found in posted if found.context == GATE_STATUS), None)
        if only_over_a_result and not (last and last.state in ("success", "failure")):
            return False
        # A commit can take only 1,000 of them.
        if last != _Posted(GATE_STATUS, status.state, status.description):
            body = {"state": status.state, "description": status.description, "target_url": pull.url}
            pull.api.call("POST", f"statuses/{pull.commit}", dict[str, Any], {"context": GATE_STATUS, **body})
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        return False
    return True
