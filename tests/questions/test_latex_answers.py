"""A choice that is typeset in LaTeX is still a choice."""

import pytest

from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME
from support.readers import read


@pytest.mark.parametrize(
    ("question", "text", "choice"),
    [
        (DIAGNOSIS, r"Status: \boxed{NO\_SIGNAL}", "NO_SIGNAL"),
        (DIAGNOSIS, r"Status: $\boxed{\text{NO\_SIGNAL}}$" "\nNotes: flat.", "NO_SIGNAL"),
        (DIAGNOSIS, r"**Status:** \( \mathbf{\texttt{SHORT\_T1}} \)", "SHORT_T1"),
        (DIAGNOSIS, r"$$\boxed{\text{Status: NO\_SIGNAL}}$$", "NO_SIGNAL"),
        (DIAGNOSIS, r"\textbf{Status:} NO\_SIGNAL", "NO_SIGNAL"),
        (DIAGNOSIS, "The trace is flat.\n\\[\n\\boxed{NO\\_SIGNAL}\n\\]", "NO_SIGNAL"),
        (FIT, r"Assessment: \boxed{\text{No fit}}", "no_fit"),
        (OUTCOME, r"Classification: \boxed{Apparatus\ issue}", "apparatus"),
        (DIAGNOSIS, r"Status: \boxed{NO\_SIGNAL} or \boxed{SHORT\_T1}", None),
        (DIAGNOSIS, "Status: SUCCESS\nNotes: flat.\n\\boxed{\\textbf{NO\\_SIGNAL}}", None),
        (DIAGNOSIS, r"It is not \boxed{SUCCESS}", None),
    ],
)
def test_a_typeset_choice_is_read_and_two_are_none(question, text, choice):
    assert read(question, text) == choice
