"""When a loose figure was measured: by a date in its path, else by the file's own time."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath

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


class UnclearDate(ValueError):
    """A date such as 09-10-2026 or 260912, whose parts could be in more than one order."""


def file_time(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)


def measured_at(file: Path) -> datetime | None:
    """The time that a figure's path gives. Raises UnclearDate.

    Of a day with no time in the name, the file's time says more, if it is of that day.
    """
    named, saved = time_in_path(file), file_time(file)
    if not named:
        if short := _SHORT_DATE.search(unicodedata.normalize("NFKC", f"{file.parent.name}/{file.stem}")):
            raise UnclearDate(short[0])
        return None
    is_only_a_day = named == named.replace(hour=0, minute=0, second=0)
    return saved if is_only_a_day and named.date() == saved.astimezone(named.tzinfo).date() else named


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
    if "one" in found:
        month, day = sorted((int(found["one"]), int(found["other"])))
        if 0 < month < day <= 12:
            raise UnclearDate(match[0])
    else:
        day, name = int(found["day"]), found["month"].casefold()
        month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name) if name.isdecimal() else 0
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
