"""The six questions, in the order in which they are asked."""

READING = "technical_description"
OUTCOME = "experimental_conclusion"
SIGNIFICANCE = "experimental_significance"
FIT = "fit_reliability"
PARAMETERS = "parameter_extraction"
DIAGNOSIS = "calibration_diagnosis"

TITLES = {
    READING: "reading",
    OUTCOME: "outcome",
    SIGNIFICANCE: "significance",
    FIT: "fit",
    PARAMETERS: "parameters",
    DIAGNOSIS: "status",
}
QUESTIONS = tuple(TITLES)


class Unreadable(Exception):
    """An answer that cannot be read with certainty. A wrong reading is far worse than a missing one."""
