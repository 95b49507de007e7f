"""QUAlibrate's folders: one for each run of a node, with all its qubits."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.units import is_known
from qverdict.figures import IMAGE_SUFFIXES
from qverdict.importers.labs.attribution import TargetFigures, attribute, target_named
from qverdict.importers.labs.grid_panels import panels_of
from qverdict.importers.labs.measurements import Experiment, Framework, NothingToJudge, SavedMeasurement, View
from qverdict.importers.labs.protocols import protocol_key
from qverdict.importers.labs.quantities import (
    QUBIT_FREQUENCY,
    RESONATOR_FREQUENCY,
    T1,
    T2_ECHO,
    T2_STAR,
    Meaning,
    fitted_values,
    settings_of,
)
from qverdict.importers.labs.saved_files import figure_loader, moment_in, read_table, table_at
from qverdict.results.adding.figure_files import FIGURE_SUFFIXES

_NODE_FILE, _DATA_FILE = "node.json", "data.json"
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NODE = re.compile(r"#[0-9]+_(.+)_[0-9]{6}")
_QUBIT_KEY = re.compile(r"[qQ][A-Za-z]?[0-9]+(?:[._]resonator)?")
_OF_A_PAIR = re.compile(r"two.?qubit|(?<![a-z0-9])(?:2q|cz|cnot|cr|zz)(?![a-z])", re.IGNORECASE)
_GRID_LOCATION = re.compile(r"\s*([0-9]{1,4})\s*,\s*([0-9]{1,4})\s*")
_UNIT_IN_NAME = re.compile(r"(.+)_in_([a-zA-Z]+)")
_UNITS = {"us": "μs", "hz": "Hz", "khz": "kHz", "mhz": "MHz", "ghz": "GHz", "v": "V", "mv": "mV", "dbm": "dBm"}
_NOT_SETTINGS = re.compile(r"qubits|qubit_pairs|resonators|simulat.*|timeout|load_data_id|use_waveform_report")
_SUCCESS_KEYS = ("success", "fit_successful", "successful_fit")
_ERROR_SUFFIXES = ("_error", "_err", "_stderr")
_WIDTH = Meaning("fwhm", "Hz", "MHz")
_PROTOCOLS: dict[str, tuple[str, dict[str, Meaning]]] = {
    "t1": ("CheckT1", {"t1": T1._replace(saved_in="ns")}),
    "ramsey": ("CheckRamsey", {"decay": T2_STAR, "freq_offset": Meaning("freq_offset", "Hz", "MHz")}),
    **dict.fromkeys(("echo", "t2echo", "t2_echo"), ("CheckT2Echo", {"T2_echo": T2_ECHO})),
    "time_rabi": ("CheckRabi", {}),
    "qubit_spectroscopy": (
        "CheckQubitSpectroscopy",
        {"frequency": QUBIT_FREQUENCY, "res_if": Meaning("qubit_if", "Hz", "MHz"), "fwhm": _WIDTH},
    ),
    **dict.fromkeys(
        ("resonator_spectroscopy", "resonator_spectroscopy_multiplexed"),
        (
            "CheckResonatorSpectroscopy",
            # Early nodes save, and plot, only the intermediate frequency.
            {"frequency": RESONATOR_FREQUENCY, "resonator_frequency": Meaning("resonator_if", "Hz", "MHz")}
            | {"fwhm": _WIDTH},
        ),
    ),
    "single_qubit_randomized_benchmarking": ("RandomizedBenchmarking", {}),
}


def _experiments_in(folder: Path) -> list[Experiment] | None:
    if _NODE.fullmatch(folder.name) and _DAY.fullmatch(folder.parent.name):
        key = f"{folder.parent.name}/{folder.name}"
    elif (folder / _NODE_FILE).exists():
        # It was moved or renamed, but remembers its place.
        node = read_table(folder, _NODE_FILE)
        place = table_at(node, "metadata").get("data_path") or f"{node.get('created_at')}/{node.get('id')}"
        key = str(place).replace("\\", "/")
    else:
        return None
    return [Experiment(key, folder, partial(_read, folder))]


def _read(folder: Path) -> list[SavedMeasurement]:
    if not (folder / _NODE_FILE).exists():
        raise NothingToJudge(f"has no {_NODE_FILE} yet")
    node = read_table(folder, _NODE_FILE)
    parameters = _parameters(node)
    if (status := table_at(node, "metadata").get("status")) in ("running", "pending"):
        raise NothingToJudge(f"is still {status}")
    if parameters.get("simulate") is True:
        raise NothingToJudge("is a simulation of the pulses")
    data = read_table(folder, _DATA_FILE)
    parameters = parameters or table_at(data, "initial_parameters")
    in_folder_name = _NODE.fullmatch(folder.name)
    protocol = str(table_at(node, "metadata").get("name") or (in_folder_name[1] if in_folder_name else "node"))
    meanings = _PROTOCOLS.get(protocol_key(protocol), ("", {}))[1]
    outcomes, state = table_at(node, "data", "outcomes"), cache(partial(_state, folder, node))
    fits = _fits(data, parameters)
    names = [*outcomes, *fits] or _listed(parameters, state)
    if len(names) == 2 and "qubit_pairs" not in parameters and not (outcomes or fits) and _OF_A_PAIR.search(protocol):
        names = ["-".join(names)]
    files = _figure_files(data)
    targets = attribute(names, list(files))
    views = _Views(folder, files, [each.title for each in targets if each.shared], state)
    time, settings = _measured_at(folder, node), _settings(parameters)
    return [
        SavedMeasurement(
            protocol=protocol,
            finished_at=time,
            views=partial(views.of, each),
            target=each.target,
            title=each.title,
            has_failed=status == "error" or _has_failed(outcomes.get(each.title), fits.get(each.title, {})),
            settings=settings,
            fitted=fitted_values(_with_errors(fits.get(each.title, {})), meanings),
        )
        for each in targets
    ]


def _parameters(node: dict[str, Any]) -> dict[str, Any]:
    return table_at(node, "data", "parameters", "model")


def _measured_at(folder: Path, node: dict[str, Any]) -> datetime:
    """A node that loads another's data is a new fit of an old measurement, and comes just after that."""
    later = timedelta()
    while True:
        saved = table_at(node, "metadata").get("run_end") or node.get("created_at")
        time, loaded = moment_in(saved, folder / _NODE_FILE), _parameters(node).get("load_data_id")
        if not isinstance(loaded, int) or loaded == node.get("id"):
            return time + later
        own = node.get("id")
        earlier = [path for path in folder.parent.parent.glob(f"*/#{loaded}_*") if path.parent <= folder.parent]
        if not (earlier and isinstance(own, int) and 0 <= loaded < own < 10**9):
            raise NothingToJudge(f"fits the data of node #{loaded} again, whose time is unknown: put that node back")
        later = later or timedelta(microseconds=own)
        folder = max(earlier)
        node = read_table(folder, _NODE_FILE) | {"id": loaded}


def _fits(data: dict[str, Any], parameters: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each qubit's values. Early nodes have them at the top, beside much else."""
    fits = {name: fit for name, fit in table_at(data, "fit_results").items() if isinstance(fit, dict)}
    listed = {*map(target_named, _names_in(parameters, "qubits", "qubit_pairs"))}
    qubits = {qubit for target in listed for qubit in target.qubits}
    # A node may file its fits by something else, such as the state that it prepared.
    fits = {
        name: fit
        for name, fit in fits.items()
        if not listed or target_named(name) in listed or qubits & {*target_named(name).qubits}
    }
    return fits or {name: fit for name, fit in data.items() if isinstance(fit, dict) and _QUBIT_KEY.fullmatch(name)}


def _names_in(table: dict[str, Any], *keys: str) -> list[str]:
    lists = (table[key] for key in keys if isinstance(table.get(key), list))
    return [name for names in lists for name in names if isinstance(name, str)]


def _listed(parameters: dict[str, Any], state: Callable[[], dict[str, Any]]) -> list[str]:
    """The targets of a node that fits nothing. A null stands for all that are active."""
    for key in ("qubit_pairs", "qubits"):
        if key in parameters:
            return _names_in(parameters, key) or _names_in(state(), f"active_{key[:-1]}_names")
    return []


def _state(folder: Path, node: dict[str, Any]) -> dict[str, Any]:
    """The chip as it was then. It only adds to a result, so a node comes in without it."""
    if isinstance(name := table_at(node, "data").get("quam"), str):
        for path in (name, f"{name}/state.json"):
            with suppress(Refusal):
                return read_table(folder, path)
    return {}


def _has_failed(outcome: object, fit: dict[str, Any]) -> bool:
    return outcome in ("failed", "fail") or any(fit.get(key) in (False, "False") for key in _SUCCESS_KEYS)


def _with_errors(fit: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    errors = {name + suffix: name for name in fit for suffix in _ERROR_SUFFIXES if name + suffix in fit}
    error_of = {name: fit[key] for key, name in errors.items()}
    return {name: (value, error_of.get(name)) for name, value in fit.items() if name not in errors}


def _settings(parameters: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for name, value in parameters.items():
        if not _NOT_SETTINGS.fullmatch(name):
            match = _UNIT_IN_NAME.fullmatch(name)
            has_unit = match and (match[2].lower() in _UNITS or is_known(match[2]))
            key, unit = (match[1], _UNITS.get(match[2].lower(), match[2])) if match and has_unit else (name, "")
            given[key] = value, unit
    return settings_of(given)


def _figure_files(data: dict[str, Any]) -> dict[str, str]:
    """Each figure's file by its name, the one worth judging first."""
    files: dict[str, str] = {}
    for file in sorted(_files_named_in(data), key=lambda file: not file.lower().endswith(IMAGE_SUFFIXES)):
        path = PurePosixPath(file.replace("\\", "/"))
        if path.suffix.lower() != ".json" or re.search("fig|plot", path.stem, re.IGNORECASE):
            files.setdefault(path.stem, file)

    def rank(name: str) -> tuple[bool, bool]:
        words = re.split(r"[^a-z]+", name.lower())
        return not {"fit", "fits", "fitted"} & {*words}, bool({"raw", "phase", "single"} & {*words})

    return {name: files[name] for name in sorted(files, key=rank)}


def _files_named_in(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("./") and value.lower().endswith(FIGURE_SUFFIXES):
        yield value
    elif isinstance(value, dict | list) and depth < limits.NESTING:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files_named_in(item, depth + 1)


class _Views:
    """A node's figures, each read and cut up once for all its qubits."""

    def __init__(
        self, folder: Path, files: dict[str, str], qubits: Sequence[str], state: Callable[[], dict[str, Any]]
    ) -> None:
        self._loaders = {name: figure_loader(folder, file) for name, file in files.items()}
        self._qubits, self._state = qubits, state
        self._panels = cache(self._cut)

    def of(self, figures: TargetFigures) -> Iterator[View]:
        for name in figures.own:
            yield View(self._loaders[name])
        for name in figures.shared:
            panels = self._panels(name)
            yield View(partial(panels.get, figures.title)) if panels else View(self._loaders[name], shows_others=True)

    def _cut(self, name: str) -> dict[str, bytes] | None:
        places = {}
        for qubit in self._qubits:
            saved = table_at(self._state(), "qubits", qubit).get("grid_location")
            if not (match := _GRID_LOCATION.fullmatch(str(saved))):
                return None
            places[qubit] = int(match[1]), int(match[2])
        image = self._loaders[name]()
        return panels_of(image, places) if image and len(places) > 1 else None


QUALIBRATE = Framework(
    "qualibrate",
    "QUAlibrate",
    "such as 2026-09-12/#17_05_T1_101500, with a node.json",
    _experiments_in,
    {name: task for name, (task, _) in _PROTOCOLS.items()},
)
