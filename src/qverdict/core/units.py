"""Conversion between the units that calibration plots use."""

import unicodedata
from typing import TypeGuard

_PREFIXES = {"p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "": 0, "k": 3, "K": 3, "M": 6, "G": 9}
_PREFIX_NAMES = {"pico": -12, "nano": -9, "micro": -6, "milli": -3, "": 0}
# unit -> (what it measures, its power of ten)
_UNITS = {
    **{prefix + base: (base, power) for prefix, power in _PREFIXES.items() for base in ("s", "Hz", "V", "A", "W")},
    **{prefix + "sec": ("s", power) for prefix, power in _PREFIXES.items()},
    **{name + base: ("s", power) for name, power in _PREFIX_NAMES.items() for base in ("second", "seconds")},
    "hz": ("Hz", 0),
    "khz": ("Hz", 3),
    "ghz": ("Hz", 9),
    "a.u.": ("ratio", 0),
    "%": ("ratio", -2),
}


def _spelling(unit: str) -> str:
    # NFKC makes the micro sign and the Greek mu one letter.
    return unicodedata.normalize("NFKC", unit).strip()


def is_number(value: object) -> TypeGuard[float]:
    """A number that arithmetic can take: not a boolean, and not one that scaling would overflow."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def is_known(unit: str) -> bool:
    return _spelling(unit) in _UNITS


def convert(value: float, unit: str, into: str) -> float | None:
    """The value in another unit, or None where the two cannot be compared."""
    unit, into = _spelling(unit), _spelling(into)
    if unit == into:
        return value
    if unit not in _UNITS or into not in _UNITS or _UNITS[unit][0] != _UNITS[into][0]:
        return None
    # Twelve digits drop the binary noise that scaling adds.
    return float(f"{value * 10.0 ** (_UNITS[unit][1] - _UNITS[into][1]):.12g}")
