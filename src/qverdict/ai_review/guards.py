"""The rules that decide or pass over a result with no model."""

from qverdict.ai_review.case import Case
from qverdict.ai_review.review_settings import ReviewSettings
from qverdict.core.targets import Target
from qverdict.records.note import ReviewFields
from qverdict.records.task_result import Quantity, TaskResult

MISSING_F01 = ReviewFields(
    decision="FAIL",
    label_suggestion="NO_SIGNAL",
    needs_review="all output parameters",
    primary_reason="The analysis reported no f01, so there is no qubit frequency to accept.",
    suggested_labels="no_signal",
    recommended_action="Check the drive and the readout, then measure again over a wider range.",
    optional_note="The missing-f01 guard decided this; no model was asked.",
)


_MUX_SIZE = 4


def lacks_f01(case: Case, settings: ReviewSettings) -> bool:
    """Whether the missing-f01 guard decides a case.

    A bare figure was never fitted, so its lack of a value says nothing about the signal.
    """
    applies = "missing-f01" in settings.guards and case.source.task_name == "CheckQubitSpectroscopy"
    outputs = case.context.output_parameters
    f01 = next((outputs[name] for name in settings.f01_parameters if name in outputs), None)
    return applies and not case.context.figure_only and Quantity.of(f01).value is None


def why_not_reviewed(result: TaskResult, settings: ReviewSettings) -> str | None:
    """Why `ai-review note` passes over a result, if it does. A replay passes over none."""
    if settings.tasks is not None and result.task not in settings.tasks:
        return f"{result.task} is not among the `tasks` of [ai_review]"
    if "mux-copy" in settings.guards and result.task == "CheckResonatorSpectroscopy":
        qubit = result.target.number or 0
        if place := qubit % _MUX_SIZE:
            return f"the mux-copy guard takes it for a copy of {Target(str(qubit - place))}'s result"
    return None
