"""A model's reason for its judgment, cut to the one line that fits under a figure."""

import re
from functools import lru_cache

from qverdict.questions.table import DIAGNOSIS
from qverdict.reports.evaluation import Evaluation

_LONGEST = 160
_SHORTEST = 30
_LOOKED_AT = 2 * _LONGEST
# A full stop ends a sentence only before a capital, so "approx. 40 μs" and "0.5" do not.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|(?<=[。！？])")
_EMPHASIS = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])|`")


# A reason is on several pages.
@lru_cache(maxsize=1024)
def one_line(text: str | None) -> str:
    """The first sentence, with the next where it is as short as "Fine.", and without Markdown's emphasis."""
    line, opening = "", " ".join((text or "").split())[:_LOOKED_AT]
    for sentence in _SENTENCE_END.split(" ".join(_EMPHASIS.sub("", opening).split())):
        line = f"{line} {sentence}".strip()
        if len(line) >= _SHORTEST:
            break
    if len(line) <= _LONGEST:
        return line
    whole_words = line[:_LONGEST].rpartition(" ")[0]
    # A script without spaces has no word to cut at.
    return f"{whole_words if len(whole_words) >= _SHORTEST else line[: _LONGEST - 1]}…"


def reason_line(evaluation: Evaluation) -> str:
    """Why it has its status, or why it has none."""
    if problem := evaluation.problems.get(DIAGNOSIS):
        return one_line(f"No status: {problem}")
    return one_line(evaluation.notes or evaluation.outcome_reason or evaluation.fit_reason)
