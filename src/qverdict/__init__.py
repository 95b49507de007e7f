"""Shows whether an edit to task knowledge, a prompt or a model made calibration judgments better."""

__version__ = "0.1.0"
