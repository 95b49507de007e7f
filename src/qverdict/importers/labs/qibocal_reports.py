"""Qibocal's folders: one for each run of several actions, whose figures are only in its report."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from qverdict.core import limits
from qverdict.core.files import decode_text, stamp
from qverdict.core.typed_yaml import parse_table
from qverdict.core.units import is_number
from qverdict.drawing import PlotlyCall, draw_plotly, plotly_calls
from qverdict.importers.labs.attribution import target_named
from qverdict.importers.labs.measurements import Experiment, Framework, NothingToJudge, SavedMeasurement, View
from qverdict.importers.labs.quantities import (
    QUBIT_FREQUENCY,
    RAMSEY_FREQUENCY,
    RESONATOR_FREQUENCY,
    T1,
    T2_ECHO,
    T2_STAR,
    Meaning,
    fitted_values,
    settings_of,
)
from qverdict.importers.labs.saved_files import (
    damaged,
    is_whole_page,
    moment_in,
    read_json,
    read_saved,
    read_table,
    table_at,
    unless_blank,
)
from qverdict.records.task_result import Quantity

_META, _HISTORY, _REPORT, _ACTION, _RESULTS = "meta.json", "history.json", "index.html", "action.yml", "results.json"
_SECTION = re.compile(r'<div id="([^"]*)"(?! class="plotly-graph-div")')
_UNIT_OF_SETTING = {"ns": re.compile("delay|duration|length|_time$"), "Hz": re.compile("freq|detuning")}
# Other pairs of numbers may be two values, such as a point's I and Q.
_WITH_ERROR = re.compile(r"t[12]|zeno_t1|(?:bare_)?frequency|amplitude|length|delta_\w+|chi2")
_T1, _T2_STAR, _T2_ECHO = (meaning._replace(saved_in="ns") for meaning in (T1, T2_STAR, T2_ECHO))
_LENGTH = {"length": Meaning("length", "ns")}
_RAMSEY = {
    "t2": _T2_STAR,
    "delta_fitting": RAMSEY_FREQUENCY,
    "frequency": QUBIT_FREQUENCY,
    "delta_phys": Meaning("delta_phys", "Hz", "MHz"),
}
# Each also has a `_signal` form, which plots the voltage. `t2` has no fringes, and so is not CheckRamsey.
_PROTOCOLS: dict[str, tuple[str, dict[str, Meaning]]] = {
    "t1": ("CheckT1", {"t1": _T1}),
    "ramsey": ("CheckRamsey", _RAMSEY),
    "spin_echo": ("CheckT2Echo", {"t2": _T2_ECHO}),
    "rabi_length": ("CheckRabi", _LENGTH),
    "qubit_spectroscopy": ("CheckQubitSpectroscopy", {"frequency": QUBIT_FREQUENCY}),
    "resonator_spectroscopy": (
        "CheckResonatorSpectroscopy",
        {"frequency": RESONATOR_FREQUENCY, "bare_frequency": Meaning("bare_frequency", "Hz", "GHz")},
    ),
    "standard_rb": ("RandomizedBenchmarking", {}),
    "t2": ("", {"t2": _T2_STAR}),
    "rabi_amplitude": ("", _LENGTH),
}


def _experiments_in(folder: Path) -> list[Experiment] | None:
    """A folder can have any name, and be written over, so only its meta.json tells which run it is."""
    if not (folder / _META).exists() or not any((folder / name).exists() for name in (_HISTORY, "data", _REPORT)):
        return None
    meta = read_table(folder, _META)
    if "platform" not in meta:
        return None
    if not (meta.get("end_time") or meta.get("end-time")):
        raise NothingToJudge("has not finished")
    actions = read_json(folder, _HISTORY)
    if not isinstance(actions, list) or not all(isinstance(action, str) for action in actions):
        raise damaged(folder / _HISTORY, "is not a list of actions")
    if not actions:
        raise NothingToJudge("has no action")
    started = meta.get("start_time") or f"{meta.get('date')} {meta.get('start-time')}"
    return [
        Experiment(f"{meta['platform']}/{started}/{action}", folder, partial(_read, folder, meta, action, from_end))
        for action, from_end in zip(actions, reversed(range(len(actions))), strict=True)
    ]


def _read(folder: Path, meta: dict[str, Any], action: str, from_end: int) -> list[SavedMeasurement]:
    if not (folder / _REPORT).exists():
        raise NothingToJudge("has no report, and so no figure: `qq report` makes it")
    path = folder / "data" / action / _ACTION
    described = parse_table(decode_text(read_saved(folder, f"data/{action}/{_ACTION}"), str(path)), str(path)).values
    protocol, targets = described.get("operation"), described.get("targets") or meta.get("targets")
    if not (
        protocol and isinstance(protocol, str) and "targets" in described and targets and isinstance(targets, list)
    ):
        raise damaged(path, "names no operation, or no targets")
    known = _PROTOCOLS.get(protocol.removesuffix("_signal"))
    has_results = path.with_name(_RESULTS).exists()
    if known and not has_results:
        raise NothingToJudge(f"has no fit of {action}: `qq fit` and then `qq report` make it")
    results = _decoded(read_table(folder, f"data/{action}/{_RESULTS}")) if has_results else {}
    ended = moment_in(meta.get("end_time") or f"{meta.get('date')} {meta.get('end-time')}Z", folder / _META)
    sections = _sections(folder, stamp(folder / _REPORT))
    measurements = []
    for qubits in map(_qubits, targets):
        if (section := sections.get(_bare(f"{action}-{','.join(qubits)}"))) is None:
            raise NothingToJudge(f"has a report without {action}: `qq report` makes it again")
        measurements.append(
            SavedMeasurement(
                protocol=protocol,
                # An action has no time of its own, but of two the later must count as the later.
                finished_at=ended - timedelta(microseconds=from_end),
                views=partial(_views, section, f"{folder / _REPORT}, {action}"),
                target=target_named("-".join(qubits)),
                chip=str(meta["platform"] or ""),
                has_failed=_has_failed(results, qubits),
                settings=_settings(table_at(described, "parameters")),
                fitted=fitted_values(dict(_values(results, qubits)), known[1] if known else {}),
            )
        )
    return measurements


def _qubits(target: Any) -> tuple[str, ...]:
    return tuple(map(str, target if isinstance(target, list) else [target]))


def _decoded(results: dict[str, Any]) -> dict[str, dict[tuple[str, ...], Any]]:
    """Each quantity that is saved by target. Every key is JSON once more."""

    def qubits_in(key: str) -> tuple[str, ...]:
        with suppress(ValueError, RecursionError):
            return _qubits(json.loads(key))
        return (key,)

    return {
        "".join(qubits_in(name)): {qubits_in(key): value for key, value in by_target.items()}
        for name, by_target in results.items()
        if isinstance(by_target, dict)
    }


def _has_failed(results: dict[str, dict[tuple[str, ...], Any]], qubits: tuple[str, ...]) -> bool:
    """A failed fit leaves its target out. Some quantities are empty by design, but never the fit's own."""
    expected = [by_target for name, by_target in results.items() if by_target or name.startswith("fit")]
    return any(not any({*key} & {*qubits} for key in by_target) for by_target in expected)


def _values(
    results: dict[str, dict[tuple[str, ...], Any]], qubits: tuple[str, ...]
) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for name, by_target in results.items():
        match by_target.get(qubits):
            case [value, error] if _WITH_ERROR.fullmatch(name):
                yield name, (value, error)
            case [value] | value:
                yield name, (value, None)


def _settings(parameters: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for name, text in parameters.items():
        # YAML is read as text.
        value = text if isinstance(text, dict) else Quantity.of(text).value
        unit = next((unit for unit, pattern in _UNIT_OF_SETTING.items() if pattern.search(name)), "")
        if unit and isinstance(value, list) and len(value) == 3 and all(map(is_number, value)):
            value = dict(zip(("start", "stop", "step"), value, strict=True))
        given[name] = value, "" if isinstance(value, str) else unit
    return settings_of(given)


@lru_cache(1)
def _sections(folder: Path, _stamp: str) -> dict[str, str]:
    """The report's part for each action and target."""
    if not is_whole_page(data := read_saved(folder, _REPORT, limits.LAB_REPORT_BYTES)):
        raise damaged(folder / _REPORT, "is cut short")
    page = data.decode(errors="replace")
    starts = [(match.start(), _bare(html.unescape(match[1]))) for match in _SECTION.finditer(page)]
    return {name: page[start:end] for (start, name), (end, _) in pairwise([*starts, (len(page), "")])}


def _bare(name: str) -> str:
    """Alike for `cz-0-(0, 1)` and `cz-0-['0', '1']`, which are two ways in which a report names a pair."""
    return re.sub(r"(?<=-)[(\[][^()\[\]]*[)\]]$", lambda pair: ",".join(re.findall(r"[^\s',]+", pair[0][1:-1])), name)


def _views(section: str, shown_as: str) -> list[View]:
    # A report repeats each figure before the next.
    calls = {call.element_id: call for call in plotly_calls(section, shown_as)}
    return [View(partial(_drawn, call, shown_as)) for call in calls.values() if call.figure.get("data")]


def _drawn(call: PlotlyCall, shown_as: str) -> bytes | None:
    return unless_blank(draw_plotly([call.figure], shown_as)[0], shown_as)


QIBOCAL = Framework(
    "qibocal",
    "Qibocal",
    "that `qq run` wrote, with a meta.json and a history.json",
    _experiments_in,
    {name + form: task for name, (task, _) in _PROTOCOLS.items() for form in ("", "_signal") if task},
)
