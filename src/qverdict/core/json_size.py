"""Counts the values of a JSON text before it is parsed. Two bytes of `[]` take sixty in memory, so size is no bound."""

import re
from itertools import islice

from qverdict.core.errors import Refusal

# A string, an opening bracket, or a number or word. A string may lack its end, so that nothing is scanned twice.
_VALUE = re.compile(
    rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[{]|[0-9][0-9.]*+(?:[eE][+-]?[0-9]*+)?|true|false|null|NaN|Inf', re.DOTALL
)


def check_value_count(data: bytes, limit: int, shown_as: str, cure: str) -> None:
    """A key counts as a value, and so does a list or an object."""
    if next(islice(_VALUE.finditer(data), limit, None), None):
        raise Refusal(f"{shown_as}: holds more than the limit of {limit:,} JSON values. {cure}")
