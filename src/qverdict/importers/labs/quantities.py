"""Puts a framework's fitted values and settings in the form of result.json."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qverdict.core.units import convert, is_number

_LONGEST_TEXT, _MOST_ITEMS = 40, 200
_PARTS_OF_A_SWEEP = {
    "start": re.compile(r"min_(.+)|(.+)_(?:min|start)"),
    "stop": re.compile(r"max_(.+)|(.+)_(?:max|end|stop)"),
    "step": re.compile(r"step_(.+)|(.+)_step"),
    "points": re.compile(r"(.+)_num_points"),
}


class Meaning(NamedTuple):
    """What a value is that a framework saves with no unit."""

    name: str  # as the sample's tasks call it
    saved_in: str = ""
    shown_in: str = ""
    is_magnitude: bool = False


T1, T2_STAR, T2_ECHO = (Meaning(name, "s", "μs") for name in ("t1", "t2_star", "t2_echo"))
QUBIT_FREQUENCY = Meaning("qubit_frequency", "Hz", "GHz")
RESONATOR_FREQUENCY = Meaning("resonator_frequency", "Hz", "GHz")
RAMSEY_FREQUENCY = Meaning("ramsey_frequency", "Hz", "MHz", is_magnitude=True)


def fitted_values(saved: Mapping[str, tuple[Any, Any]], meanings: Mapping[str, Meaning]) -> dict[str, Any]:
    """Each finite number, of names with a value and an error. One whose meaning is not known has no unit."""
    fitted = {}
    for name, (value, error) in saved.items():
        if not is_number(value):
            continue
        meaning = meanings.get(name, Meaning(name))
        unit = meaning.shown_in or meaning.saved_in
        numbers = {"value": abs(value) if meaning.is_magnitude else value}
        if is_number(error) and error:
            numbers["error"] = abs(error)
        converted = {key: convert(number, meaning.saved_in, unit) for key, number in numbers.items()}
        fitted[meaning.name] = converted | ({"unit": unit} if unit else {})
    return fitted


def sweep_of(points: ArrayLike, unit: str) -> dict[str, Any] | None:
    """The ends and the count of a sweep's distinct points."""
    values = np.unique(np.asarray(points, dtype=float))
    values = values[np.abs(values) < 1e100]
    if not len(values):
        return None
    start, stop = float(values[0]), float(values[-1])
    shown = {"s": "μs", "Hz": "GHz" if max(-start, stop) >= 1e9 else "MHz"}.get(unit, unit)
    ends = {key: convert(float(f"{end:.12g}"), unit, shown) for key, end in (("start", start), ("stop", stop))}
    return setting({**ends, "points": len(values)}, shown)


def setting(value: Any, unit: str) -> dict[str, Any]:
    return {"value": value, "unit": unit} if unit else {"value": value}


def settings_of(given: Mapping[str, tuple[Any, str]]) -> dict[str, Any]:
    """Of names with a value and a unit. Names such as `min_delay` and `max_delay` become one sweep."""
    plain = {name: (value, unit) for name, (value, unit) in given.items() if _is_plain(value)}
    groups: dict[str, dict[str, str]] = {}
    for name, (value, _) in plain.items():
        for part, pattern in _PARTS_OF_A_SWEEP.items():
            if is_number(value) and (match := pattern.fullmatch(name)):
                groups.setdefault(next(filter(None, match.groups())), {})[part] = name
                break
    sweeps = {}
    for swept, names in groups.items():
        units = {plain[name][1] for part, name in names.items() if part != "points"}
        if {"start", "stop"} <= names.keys() and len(units) == 1 and swept not in plain:
            ordered = (part for part in _PARTS_OF_A_SWEEP if part in names)
            sweeps[swept] = setting({part: plain.pop(names[part])[0] for part in ordered}, units.pop())
    return sweeps | {name: setting(value, unit) if unit else value for name, (value, unit) in plain.items()}


def _is_plain(value: Any) -> bool:
    """Paths stay out, since a result is shared and they name the lab's machines and people."""
    if isinstance(value, list):
        return 0 < len(value) <= _MOST_ITEMS and all(not isinstance(item, list) and _is_plain(item) for item in value)
    if isinstance(value, dict):
        return 0 < len(value) <= len(_PARTS_OF_A_SWEEP) and all(map(is_number, value.values()))
    if isinstance(value, str):
        return bool(re.fullmatch(rf"[\w +-]{{1,{_LONGEST_TEXT}}}", value))
    return isinstance(value, bool) or is_number(value)
