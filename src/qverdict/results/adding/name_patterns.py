"""A lab's own scheme for its figures' paths, such as `{date}/{task}_{target}`."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath

from qverdict.core.errors import Refusal
from qverdict.core.targets import HOW_TO_WRITE, Target
from qverdict.core.wording import suggestion
from qverdict.results.adding.figure_files import FIGURE_SUFFIXES
from qverdict.results.adding.measurement_time import UnclearDate, time_in_path

_PIECE = re.compile(r"\{(?P<field>[^{}:]*)(?::(?P<form>[^{}]*))?\}|\*+|.", re.DOTALL)
_WORD, _WORD_WITH_DIGIT = r"[^\W_]+", r"[^\W\d_]*[0-9][^\W_]*"
_TWO_MARKED = r"(q[a-z]?[0-9]+)_?(q[a-z]?[0-9]+)"
_FIELDS = {
    "task": r"\w[\w -]*?",
    "target": "",
    "date": r"[0-9][0-9T:._ /-]*[0-9]Z?",
    "time": r"[0-9]{1,2}[-_.:h]?[0-9]{2}(?:[-_.:m]?[0-9]{2})?",
}
_DIRECTIVES = {
    **dict.fromkeys("mdHIMS", "[0-9]{1,2}"),
    **dict.fromkeys("bBp", "[a-z]+"),
    "Y": "[0-9]{4}",
    "y": "[0-9]{2}",
    "f": "[0-9]{1,6}",
    "z": "(?:Z|[+-][0-9]{2}:?[0-9]{2})",
}
_EXAMPLE = '"{date:%d.%m.%Y}/{task}_{target}"'


@dataclass(frozen=True)
class PathFacts:
    """What a pattern reads in one path. What it has no field for is None."""

    task: str | None = None
    target: Target | None = None
    measured: datetime | None = None


class NamePattern:
    """Matches the end of a path, in any case and with any figure's suffix. `*` is any text within one name."""

    def __init__(self, typed: str) -> None:
        self._shown_as, self._date_form = f"--pattern {typed}", ""
        self.fields: list[str] = []
        text = unicodedata.normalize("NFKC", typed).replace("\\", "/").removeprefix("./").lstrip("/")
        if (suffix := PurePath(text).suffix).lower() in (*FIGURE_SUFFIXES, ".*"):
            text = text.removesuffix(suffix)
        parts = [self._regex_of(piece) for piece in _PIECE.finditer(text)]
        if "time" in self.fields and "date" not in self.fields:
            raise Refusal(f"{self._shown_as}: has a {{time}} but no {{date}}. Add one.")
        # In qubit_spectroscopy_q5_fit, the word with a digit is the target.
        self._regexes = [
            re.compile(rf"(?:\A|/){''.join(part or target for part in parts)}\Z", re.IGNORECASE)
            for word in (_WORD_WITH_DIGIT, _WORD)
            for target in [f"(?P<target>{_TWO_MARKED}|{word}(?:-{word})?)"]
        ]

    def read(self, file: PurePath) -> PathFacts | None:
        """None for a path that does not match."""
        text = unicodedata.normalize("NFKC", file.with_suffix("").as_posix())
        if not (match := next(filter(None, (regex.search(text) for regex in self._regexes)), None)):
            return None
        found = match.groupdict("")
        target = Target.parse(re.sub(rf"(?i)^{_TWO_MARKED}$", r"\1-\2", found.get("target", "")))
        if "target" in found and not target:
            raise Refusal(f"{file}: {found['target']} is not {HOW_TO_WRITE}. Mend the name, or the pattern.")
        task = re.sub(r"[ -]", "_", found["task"]) if "task" in found else None
        return PathFacts(task, target, self._time(file, found) if "date" in found else None)

    def _regex_of(self, piece: re.Match[str]) -> str:
        """Empty for the target."""
        if (field := piece["field"]) is None:
            if piece[0] in "{}":
                raise Refusal(f"{self._shown_as}: has a brace without its pair. Write it like {_EXAMPLE}.")
            return "[^/]*" if piece[0].startswith("*") else re.escape(piece[0])
        if field not in _FIELDS:
            raise Refusal(f"{self._shown_as}: there is no field {{{field}}}. {suggestion(field, _FIELDS)}")
        if field in self.fields:
            raise Refusal(f"{self._shown_as}: has {{{field}}} twice. Write * for one of them.")
        self.fields.append(field)
        if not piece["form"]:
            return _FIELDS[field] and f"(?P<{field}>{_FIELDS[field]})"
        self._date_form = piece["form"]
        used = re.findall("%(.?)", self._date_form)
        is_a_day = all({*used} & {*choices} for choices in ("Yy", "mbB", "d"))
        if field != "date" or not is_a_day or not _DIRECTIVES.keys() >= {*used} or len({*used}) < len(used):
            raise Refusal(
                f"{self._shown_as}: only {{date}} takes a format, which needs a year, a month and a day, each once, "
                f"as in {_EXAMPLE}. It may hold %{' %'.join(_DIRECTIVES)}."
            )
        pieces = re.findall("%.|.", self._date_form)
        return f"(?P<date>{''.join(_DIRECTIVES.get(each[1:]) or re.escape(each) for each in pieces)})"

    def _time(self, file: PurePath, found: dict[str, str]) -> datetime:
        try:
            if self._date_form:
                moment = datetime.strptime(found["date"], self._date_form).astimezone()
            elif not (named := time_in_path(PurePath(f"{found['date']}.png"))):
                raise UnclearDate(found["date"], [])
            else:
                moment = named
            if digits := re.sub(r"\D", "", found.get("time", "")):
                clock = digits.zfill(len(digits) + len(digits) % 2)
                moment = datetime.fromisoformat(f"{moment.date()}T{clock}").astimezone()
        except (ValueError, OverflowError, OSError) as error:
            written = " ".join(filter(None, (found["date"], found.get("time"))))
            raise Refusal(
                f"{file}: {written} is no date, or its order is not certain. Give the order, as in {_EXAMPLE}."
            ) from error
        return moment
