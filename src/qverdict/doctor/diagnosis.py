"""What `doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DoctorFinding:
    """The outcome of one of `doctor`'s checks."""

    subject: str
    level: Literal["ok", "warning", "problem"]
    text: str
