"""When a loose figure was measured: by a date in its path, else by the file's own time."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePath
from typing import Literal

from qverdict.core.files import unreadable

# Unclear is a date that reads in several ways.
TimeSource = Literal["path", "unclear", "file"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>(?:199|20[0-9])[0-9])"
_MONTH_NAME = rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|t?ember|ober)?"
# Not the digits of a qubit or of a name such as T1.
_DAY_FIRST = r"(?<![0-9a-z])"
_TIME = r"""(?: (?:[T_ /-]|\ at\ |,\ |__|(?<=日))
                (?: (?P<hour>[0-9]{1,2}) [-_.:h時] (?P<minute>[0-9]{2}) (?:[-_.:m分](?P<second>[0-9]{2})s?)?
                  | (?P<clock>[0-9]{4}(?:[0-9]{2})?) )
                (?:\.[0-9]{1,6})? (?:\ ?(?P<half>[ap]m))? (?P<zone>Z|\+[01][0-9]:?[0-5][0-9])?
                (?![0-9a-z])                     # 2048shots and 5.12GHz are no times
              | (?P<joined>[0-9]{6}|[0-9]{4}) (?![0-9])
              | (?![0-9]) )"""
_DATES = [
    re.compile(date + _TIME, re.IGNORECASE | re.VERBOSE)
    for date in (
        rf"(?<![0-9]){_YEAR} [-_./ 年] (?P<month>[0-9]{{1,2}}) [-_./ 月] (?P<day>[0-9]{{1,2}}) 日?",
        rf"(?<![0-9])(?<![0-9]\.){_YEAR} (?P<month>[0-9]{{2}}) (?P<day>[0-9]{{2}})",
        rf"(?<![0-9]){_YEAR} [-_. ]? {_MONTH_NAME} [-_. ]? (?P<day>[0-9]{{1,2}})",
        rf"{_DAY_FIRST}(?P<day>[0-9]{{1,2}}) [-_. ]? {_MONTH_NAME} [-_. ]? {_YEAR}",
        rf"{_MONTH_NAME} [-_. ]? (?P<day>[0-9]{{1,2}}) ,?[-_. ] {_YEAR}",
        rf"{_DAY_FIRST}(?P<one>[0-9]{{1,2}}) [-_.] (?P<other>[0-9]{{1,2}}) [-_.] {_YEAR}",
    )
]
# 260912 and 26-09-12 have a month in the middle, and 091226 at the start.
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", "(?:[0-2][0-9]|3[01])"
_SHORT_DATE = re.compile(
    rf"(?<![0-9A-Za-z])(?:[0-9]{{2}}([-_.]?){_MONTH}\1[0-9]{{2}}|{_MONTH}([-_.]?){_DAY}\2[0-9]{{2}})(?![0-9A-SU-Za-z])"
)
# QUAlibrate's folders, under one for the day.
_NODE_TIME = re.compile(r"/#[0-9]+_[^/]*_([0-9]{6})/")
# Six digits that would be a date of longer ago are more likely a count or an id.
_LONGEST_AGO = timedelta(days=10 * 365)


class UnclearDate(ValueError):
    """A date such as 09-10-2026 or 260912, whose parts could be in more than one order."""

    def __init__(self, text: str, readings: list[datetime]) -> None:
        super().__init__(text)
        self.readings = readings


def file_time(file: Path) -> datetime:
    try:
        return datetime.fromtimestamp(file.stat().st_mtime, UTC)
    except OSError as error:
        raise unreadable(str(file), error) from error


def measured_at(file: Path, own_path: PurePath, known: datetime | None = None) -> tuple[datetime, TimeSource]:
    """When a figure was measured, and what says so. `known` is a time that a pattern has read.

    Of an unclear date the latest reading is taken, not the file's time: that of a copied archive is today's.
    """
    saved = file_time(file)
    try:
        named = known or time_in_path(own_path) or _short_date(own_path)
    except UnclearDate as unclear:
        possible = [reading for reading in unclear.readings if saved - _LONGEST_AGO < reading <= saved]
        return _refined(max(possible, default=saved), saved), "unclear"
    return (_refined(named, saved), "path") if named else (saved, "file")


def _refined(named: datetime, saved: datetime) -> datetime:
    """Of a day with no time in the name, the file's time says more, if it is of that day."""
    is_only_a_day = named == named.replace(hour=0, minute=0, second=0)
    return saved if is_only_a_day and named.date() == saved.astimezone(named.tzinfo).date() else named


def _short_date(path: PurePath) -> datetime | None:
    """Raises UnclearDate for a date with a year of two digits, which is never certain."""
    for part in (path.stem, *reversed(path.parent.parts)):
        if short := _SHORT_DATE.search(unicodedata.normalize("NFKC", part)):
            digits, readings = re.sub(r"\D", "", short[0]), []
            could_be_a_clock = re.fullmatch(r"([01][0-9]|2[0-3])([-_.]?[0-5][0-9]){2}", short[0])
            for form in () if could_be_a_clock else ("%y%m%d", "%d%m%y", "%m%d%y"):
                with suppress(ValueError, OSError):
                    readings.append(datetime.strptime(digits, form).astimezone())
            raise UnclearDate(short[0], readings)
    return None


def time_in_path(path: PurePath) -> datetime | None:
    """The date and time in a file's name, else in the nearest folders that have one. Raises UnclearDate.

    A time with no zone is this machine's, as an instrument's names are.
    """
    parts = [*path.parent.parts, path.stem]
    # A date can span folders, as 2026/09/12 does.
    for start in reversed(range(len(parts))):
        text = unicodedata.normalize("NFKC", "/".join(parts[start:]))
        for match in (match for pattern in _DATES for match in pattern.finditer(text)):
            if moment := _moment(match):
                return moment
    return None


def _moment(match: re.Match[str]) -> datetime | None:
    found = match.groupdict("")
    if not (found["clock"] or found["joined"] or found["hour"]) and (
        node := _NODE_TIME.match(match.string, match.end())
    ):
        found["clock"] = node[1]
    if "one" in found:
        month, day = sorted((int(found["one"]), int(found["other"])))
        if 0 < month < day <= 12:
            raise UnclearDate(match[0], list(filter(None, (_on_day(found, month, day), _on_day(found, day, month)))))
    else:
        day, name = int(found["day"]), found["month"].casefold()
        month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name) if name.isdecimal() else 0
    return _on_day(found, month, day)


def _on_day(found: dict[str, str], month: int, day: int) -> datetime | None:
    date = f"{found['year']}-{month:02}-{day:02}"
    # Digits after a date that are no time leave the date standing.
    for text in (f"{date}T{_time_of_day(found)}", date):
        with suppress(ValueError):
            return datetime.fromisoformat(text).astimezone()
    return None


def _time_of_day(found: dict[str, str]) -> str:
    digits = found["clock"] or found["joined"] or f"{found['hour']:0>2}{found['minute']:0>2}{found['second']}"
    hour = int(digits[:2])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    return f"{hour:02}{digits[2:]}{found['zone'].upper()}"
