"""What a figure was measured on, and every way in which that is typed, stored, ordered and printed."""

import re
import unicodedata
from dataclasses import dataclass
from functools import total_ordering

_PLOT = "plot:"
_TYPED = re.compile(r"q?\s*([0-9]{1,6})(?:\s*[-–—]\s*q?\s*([0-9]{1,6}))?", re.IGNORECASE)
_IN_FILE_NAME = re.compile(
    r"""(?<![a-z])q(?:ubit[ _-]?)?([0-9]{1,4})(?![0-9])
        (?: [ _-]?q([0-9]{1,4})(?![0-9])
          | -([0-9]{1,3})(?![0-9a-z]|[-.][0-9])  # but not the start of a date or a quantity
        )?""",
    re.IGNORECASE | re.VERBOSE,
)


@total_ordering
@dataclass(frozen=True, slots=True)
class Target:
    """A qubit, a directed coupling, or a plot that names neither.

    Records and JSON hold its `key`: `4`, `0-1` or `plot:allxy`. People read its `label`: `Q04` or `Q00-Q01`.
    """

    key: str

    @classmethod
    def parse(cls, typed: str) -> "Target | None":
        """The target that this text names in full, if it names one."""
        text = unicodedata.normalize("NFKC", typed).strip()
        if match := _TYPED.fullmatch(text):
            return cls._of_match(match)
        return cls(text) if re.fullmatch(rf"{_PLOT}[\w.-]+", text) else None

    @classmethod
    def typed(cls, text: str) -> "Target":
        """The target in an option or a cell, where `plot:` may be left out."""
        return cls.parse(text) or cls.of_plot(text)

    @classmethod
    def in_name(cls, name: str) -> "Target | None":
        """The target in a file's name, such as `t1_Q04`. None unless the name gives exactly one."""
        text = unicodedata.normalize("NFKC", name)
        if re.fullmatch(r"[0-9]{1,4}(-[0-9]{1,4})?", text):
            return cls.parse(text)
        found = {cls._of_match(match) for match in _IN_FILE_NAME.finditer(text)}
        return found.pop() if len(found) == 1 else None

    @classmethod
    def of_qubits(cls, *qubits: int) -> "Target":
        return cls("-".join(map(str, qubits)))

    @classmethod
    def of_plot(cls, name: str) -> "Target":
        return cls(_PLOT + re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKC", name)))

    @classmethod
    def _of_match(cls, match: re.Match[str]) -> "Target":
        return cls.of_qubits(*(int(number) for number in match.groups() if number))

    @property
    def is_plot(self) -> bool:
        return self.key.startswith(_PLOT)

    @property
    def is_coupling(self) -> bool:
        return not self.is_plot and "-" in self.key

    @property
    def is_qubit(self) -> bool:
        return not self.is_plot and not self.is_coupling

    @property
    def qubits(self) -> tuple[int, ...]:
        """The qubit, or a coupling's control and then its other qubit. A plot has none."""
        return () if self.is_plot else tuple(map(int, self.key.split("-")))

    @property
    def name(self) -> str:
        """The shortest spelling: `4`, `0-1` or `allxy`."""
        return self.key.removeprefix(_PLOT)

    @property
    def label(self) -> str:
        return self.key if self.is_plot else "-".join(f"Q{qubit:02}" for qubit in self.qubits)

    @property
    def sort_key(self) -> str:
        """Text that orders qubits first, then couplings, then plots. The site's scripts sort by it too."""
        if self.is_plot:
            return f"3{self.key}"
        return str(len(self.qubits)) + "".join(f"{qubit:06}" for qubit in self.qubits)

    def __lt__(self, other: "Target") -> bool:
        return self.sort_key < other.sort_key

    def __str__(self) -> str:
        return self.label
