"""Shows whether an edit to task knowledge, a prompt or a model made calibration judgments better."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["Comparison", "Evaluation", "Lab", "Refusal", "Report", "Trial", "Unfinished", "open_workspace"]

if TYPE_CHECKING:
    from qverdict.api import Comparison, Evaluation, Lab, Refusal, Report, Trial, Unfinished, open_workspace
else:

    def __getattr__(name):
        """The API loads on first use, so that `qverdict --help` need not wait for it."""
        if name not in __all__:
            raise AttributeError(f"module 'qverdict' has no attribute {name!r}")
        from qverdict import api

        return getattr(api, name)

    def __dir__():
        return [*__all__, "__version__"]
