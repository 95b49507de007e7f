"""What a figure was measured on, and every way in which that is typed, stored, ordered and printed."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache, total_ordering

_PLOT = "plot:"
_NUMBER = re.compile(r"(?:q(?:ubit_?)?)?\s*([0-9]{1,6})", re.IGNORECASE)
_NAME = re.compile(r"(?=.*[^\W\d_])\w{1,32}")
_DASH = re.compile(r"\s*[-–—]\s*")
HOW_TO_WRITE = "a qubit such as 4, Q04 or qA1, or a coupling such as Q0-Q1 or qA1-qA2"


@total_ordering
class Target:
    """A qubit, by number or by the lab's name; a directed coupling; or a plot that names neither.

    Records and JSON hold its `key`: `4`, `0-1`, `qA1` or `plot:allxy`. People read its `label`: `Q04`, `Q00-Q01` or
    `qA1`. Two names are one target if they differ only in case or a leading `q`.
    """

    __slots__ = ("identity", "key")

    def __init__(self, key: str) -> None:
        self.key, self.identity = key, _identity(key)

    @classmethod
    def parse(cls, typed: str) -> "Target | None":
        """The target that this text names in full, if it names one."""
        text = unicodedata.normalize("NFKC", typed).strip()
        if re.fullmatch(rf"{_PLOT}[\w.-]+", text):
            return cls(text)
        keys = [_key_of_qubit(part) for part in _DASH.split(text, maxsplit=2)]
        return cls("-".join(keys)) if len(keys) <= 2 and all(keys) else None

    @classmethod
    def unmistakable(cls, typed: str) -> "Target | None":
        """The same, but for a lab's names, since any word could be one."""
        target = cls.parse(typed)
        return target if target and not target.is_named else None

    @classmethod
    def among(cls, typed: str, known: Collection["Target"]) -> "Target | None":
        """The known target that an option or a cell names. There `plot:` may be left out."""
        return next((target for target in (cls.parse(typed), cls.of_plot(typed)) if target and target in known), None)

    @classmethod
    def of_plot(cls, name: str) -> "Target":
        return cls(_PLOT + re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKC", name)))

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
    def kind(self) -> str:
        return "plot" if self.is_plot else "coupling" if self.is_coupling else "qubit"

    @property
    def is_named(self) -> bool:
        return any(qubit.number is None for qubit in self.qubits)

    @property
    def number(self) -> int | None:
        """Of a qubit that has one."""
        return int(self.key) if self.key.isdecimal() else None

    @property
    def qubits(self) -> tuple["Target", ...]:
        """The qubit, or a coupling's control and then its other qubit. A plot has none."""
        return () if self.is_plot else tuple(map(Target, self.key.split("-")))

    @property
    def name(self) -> str:
        """The shortest spelling: `4`, `0-1`, `qA1` or `allxy`."""
        return self.key.removeprefix(_PLOT)

    @property
    def stem(self) -> str:
        """What a result's folder is named after: `q4`, `q0-1`, `qA1` or `allxy`."""
        return self.name if self.is_plot or self.is_named else f"q{self.name}"

    @property
    def label(self) -> str:
        if self.is_plot:
            return self.key
        return "-".join(f"Q{part:0>2}" if part.isdecimal() else part for part in self.key.split("-"))

    @property
    def sort_key(self) -> str:
        """Text that puts qubits first, then couplings, then plots, and B2 before B10. The site's scripts use it too."""
        if self.is_plot:
            return f"3{self.key}"
        return ("2" if self.is_coupling else "1") + re.sub(r"[0-9]+", lambda digits: digits[0].zfill(6), self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def __lt__(self, other: "Target") -> bool:
        return self.sort_key < other.sort_key

    def __str__(self) -> str:
        return self.label

    def __repr__(self) -> str:
        return f"Target({self.key!r})"


def _key_of_qubit(text: str) -> str:
    if number := _NUMBER.fullmatch(text):
        return str(int(number[1]))
    # Too many digits are a mistake, not a name.
    return text if _NAME.fullmatch(text) and not re.fullmatch(r"[qQ]\d+", text) else ""


@lru_cache(4096)
def _identity(key: str) -> str:
    """The same as the key for numbers and plots, so that what is filed under those stays where it is."""
    return (
        key if key.startswith(_PLOT) else "-".join(re.sub(r"^q(?=.)", "", part) for part in key.casefold().split("-"))
    )
