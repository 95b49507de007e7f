"""The units that calibration plots use: their spellings, and conversion between them."""

import math
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, TypeGuard


class _Unit(NamedTuple):
    measures: str
    size: Decimal = Decimal(1)
    is_decibels: bool = False  # of a power, above `size`


_POWERS = {"f": -15, "p": -12, "n": -9, "μ": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12}
_PREFIX_NAMES = {
    "f": "femto",
    "p": "pico",
    "n": "nano",
    "μ": "micro",
    "m": "milli",
    "": "",
    "k": "kilo",
    "M": "mega",
    "G": "giga",
    "T": "tera",
}
# Symbol -> its prefixes and its names. Without the prefixes that no lab uses, `MS` and `MV` can only be milli.
_PREFIXED = {
    "s": ("fpnμm", ("sec", "second")),
    "Hz": ("mkMGT", ("hertz",)),
    "V": ("pnμmk", ("volt",)),
    "A": ("pnμm", ("ampere",)),
    "W": ("fpnμmk", ("watt",)),
    "K": ("μm", ("kelvin",)),
    "T": ("nμm", ("tesla",)),
    "F": ("fpnμ", ("farad",)),
    "H": ("pnμm", ("henry",)),
    "Ω": ("mkM", ("ohm",)),
    "eV": ("nμm", ()),
    "rad": ("μmkMG", ("radian",)),
    "Φ0": ("μm", ("Phi0", "Phi_0", "Φ_0", "ϕ0")),
}
_PI = Decimal(math.pi)
_OTHERS: dict[tuple[str, ...], _Unit] = {
    ("min", "minute", "minutes"): _Unit("s", Decimal(60)),
    ("h", "hour", "hours"): _Unit("s", Decimal(3600)),
    ("deg", "°", "degree", "degrees"): _Unit("rad", _PI / 180),
    ("π", "pi", "π rad", "pi rad"): _Unit("rad", _PI),
    ("dBm",): _Unit("W", Decimal("0.001"), is_decibels=True),
    ("dBW",): _Unit("W", is_decibels=True),
    **{(symbol,): _Unit(symbol) for symbol in ("dB", "dBc", "dBFS", "dBV", "Vpp", "Vrms")},
    ("a.u.", "au", "arb.", "arb. u.", "arb. unit", "arb. units", "arbitrary units", "dimensionless"): _Unit("ratio"),
    ("%", "percent"): _Unit("ratio", Decimal("0.01")),
    ("ppm",): _Unit("ratio", Decimal("0.000001")),
}
# In a sentence these are more often a word or a variable.
_NO_UNIT_IN_PROSE = re.compile(r"[a-rt-zFHSTπ]|pi|min|arb\.?|NA")


def _spelling(unit: str) -> str:
    """A unit without the differences that never matter. NFKC makes the micro sign and the Greek mu one letter."""
    return re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", unit)).replace("−", "-")


def _table() -> dict[str, _Unit]:
    table = {_spelling(name): unit for names, unit in _OTHERS.items() for name in names}
    for symbol, (prefixes, names) in _PREFIXED.items():
        for prefix in ("", *prefixes):
            spellings = [short + name for short in (prefix, prefix.replace("μ", "u")) for name in (symbol, *names)]
            spellings += [_PREFIX_NAMES[prefix] + name + plural for name in names for plural in ("", "s")]
            table |= dict.fromkeys(map(_spelling, spellings), _Unit(symbol, Decimal(10) ** _POWERS[prefix]))
    return table


_UNITS = _table()
# Where milli and mega fold together, mega comes last and wins: `mhz` is MHz.
_UNITS_IN_ANY_CASE = {name.casefold(): unit for name, unit in _UNITS.items()}


@lru_cache(1024)
def _parsed(text: str) -> _Unit | None:
    """A unit such as `μs`, or a quotient such as `MHz/V`, `1/μs` or `μs⁻¹`."""
    name = _spelling(text)
    if unit := _simple(name):
        return unit
    above, _, below = re.sub(r"^([^/^]+)\^?-1$", r"1/\1", name).partition("/")
    top, bottom = _Unit("1") if above in ("", "1") else _simple(above), _simple(below)
    if not top or not bottom or top.is_decibels or bottom.is_decibels:
        return None
    return _Unit(f"{top.measures}/{bottom.measures}", top.size / bottom.size)


def _simple(name: str) -> _Unit | None:
    return _UNITS.get(name) or _UNITS_IN_ANY_CASE.get(name.casefold())


def is_number(value: object) -> TypeGuard[float]:
    """A number that arithmetic can take: not a boolean, and not one that scaling would overflow."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def is_known(unit: str) -> bool:
    """Whether this text is plainly a unit, even with no number before it."""
    return bool(_parsed(unit)) and not _NO_UNIT_IN_PROSE.fullmatch(unit.strip())


def is_unit_like(text: str) -> bool:
    """Whether this text, after a number, can be its unit. A lab may have its own, such as `photons`."""
    return bool(_parsed(text) or re.fullmatch(r"[^\W\d_][\w/^.·-]{0,19}", text))


def convert(value: float, unit: str, into: str) -> float | None:
    """The value in another unit, or None where the two cannot be compared."""
    old, new = _parsed(unit), _parsed(into)
    if not old or not new:
        return value if _spelling(unit) == _spelling(into) else None
    if old == new:
        return value
    if old.measures != new.measures or (old.is_decibels and abs(value) > 500):
        return None
    # In decimal, scaling neither adds binary noise nor drops a digit.
    exact = Decimal(repr(value))
    scaled = (10 ** (exact / 10) if old.is_decibels else exact) * old.size / new.size
    if new.is_decibels:
        return float(10 * scaled.log10()) if scaled > 0 else None
    return float(scaled)
