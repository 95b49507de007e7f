"""The fixed words of a judgment, which knowledge, labels and answers share."""

import re
import unicodedata
from typing import Literal, get_args

Outcome = Literal["expected", "suboptimal", "anomalous", "apparatus"]
Fit = Literal["reliable", "unreliable", "no_fit"]
ExampleMode = Literal["zero-shot", "in-context"]
Category = Literal["parameter-extraction", "diagnosis", "recommendation", "insufficient-evidence", "other"]

CATEGORIES: tuple[Category, ...] = get_args(Category)
SUCCESS = "SUCCESS"


def as_code(words: str) -> str:
    """Words as a status code. `Short T1` and `short-t1` are both SHORT_T1."""
    return re.sub(r"[^A-Za-z0-9]+", "_", unicodedata.normalize("NFKC", words)).strip("_").upper()


def is_no_range(text: str) -> bool:
    """Whether a suggested range is some spelling of "there is none"."""
    return not text.strip(" .-–—") or bool(re.match(r"\W*(n/?a|none|null|not applicable)\b", text, re.IGNORECASE))


GateRule = Literal["false-accepts", "net-broke", "any-broke"]
