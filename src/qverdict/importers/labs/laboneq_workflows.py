"""LabOne Q's folders: one for each run of a workflow, whose log names every file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qverdict.core import limits
from qverdict.importers.labs.attribution import TargetFigures, attribute
from qverdict.importers.labs.measurements import (
    Experiment,
    Framework,
    ImageLoader,
    NothingToJudge,
    SavedMeasurement,
    View,
)
from qverdict.importers.labs.quantities import (
    QUBIT_FREQUENCY,
    RESONATOR_FREQUENCY,
    T1,
    T2_ECHO,
    T2_STAR,
    Meaning,
    fitted_values,
    settings_of,
    sweep_of,
)
from qverdict.importers.labs.saved_files import (
    damaged,
    figure_loader,
    inside,
    moment_in,
    parse_saved_json,
    read_json,
    read_saved,
    table_at,
)
from qverdict.results.adding.figure_files import FIGURE_SUFFIXES

_LogLine = dict[str, Any]

_LOG = "log.jsonl"
_RUN = re.compile(r"[0-9]{8}T[0-9]{6}-.+")
_SWEEPS = {"delays": "s", "lengths": "s", "frequencies": "Hz", "amplitudes": "", "length_cliffords": ""}
_SETTINGS = {"detunings": "Hz", "variations": ""}
_OPTIONS = ("count", "transition")
_MEANINGS = {
    "ge_T1": T1,
    "ge_T2": T2_ECHO,
    "ge_T2_star": T2_STAR,
    "resonance_frequency_ge": QUBIT_FREQUENCY,
    "readout_resonator_frequency": RESONATOR_FREQUENCY,
    "resonance_frequency_ef": Meaning("resonance_frequency_ef", "Hz", "GHz"),
    **{name: Meaning(name, "s", "μs") for name in ("ef_T1", "ef_T2", "ef_T2_star")},
    **{name: Meaning(name, "s", "ns") for name in ("ge_drive_length", "ef_drive_length")},
}
_TASKS = {
    "lifetime_measurement": "CheckT1",
    "ramsey": "CheckRamsey",
    "echo": "CheckT2Echo",
    "time_rabi": "CheckRabi",
    "qubit_spectroscopy": "CheckQubitSpectroscopy",
    "resonator_spectroscopy": "CheckResonatorSpectroscopy",
    "single_qubit_randomized_benchmarking": "RandomizedBenchmarking",
}


@dataclass
class _Workflow:
    """One run of a workflow, with what the workflows that it called logged too."""

    start: _LogLine
    events: list[_LogLine] = field(default_factory=list)
    end: _LogLine = field(default_factory=dict)
    has_measured: bool = False

    def outputs_of(self, task: str) -> list[Any]:
        ends = (event for event in self.events if event.get("event") == "task_end" and event.get("task") == task)
        return [event.get("output") for event in ends]


def _experiments_in(folder: Path) -> list[Experiment] | None:
    return [Experiment(folder.name, folder, partial(_read, folder))] if _RUN.fullmatch(folder.name) else None


def _read(folder: Path) -> list[SavedMeasurement]:
    if not (folder / _LOG).exists():
        raise NothingToJudge(f"has no {_LOG} yet")
    lines = read_saved(folder, _LOG).splitlines()
    events = (table_at(parse_saved_json(line, folder / _LOG)) for line in lines if line.strip())
    return [each for workflow in _workflows(events) for each in _measurements(folder, workflow)]


def _workflows(events: Iterator[_LogLine]) -> list[_Workflow]:
    """Each that ran an experiment itself, since a tune-up logs many in one folder; and the outermost."""
    running: list[_Workflow] = []
    ended = []
    for event in events:
        if event.get("event") == "start":
            running.append(_Workflow(event))
        elif running and event.get("event") == "end":
            workflow = running.pop()
            workflow.end = event
            if workflow.has_measured or not running:
                ended.append(workflow)
            else:
                running[-1].events += workflow.events
        elif running:
            running[-1].events.append(event)
            running[-1].has_measured |= event.get("task") == "run_experiment"
    if running or not ended:
        raise NothingToJudge("has not finished")
    return ended


def _measurements(folder: Path, workflow: _Workflow) -> Iterator[SavedMeasurement]:
    if not (loaders := _figures(folder, workflow)):
        return
    given = table_at(workflow.start, "input")
    fits: dict[str, Any] = {}
    for output in workflow.outputs_of("extract_qubit_parameters"):
        fits |= table_at(_loaded(folder, table_at(_loaded(folder, output)).get("new_parameter_values")))
    qubits = list(_uids(_loaded(folder, given.get("qubits", given.get("qubit")))))
    of_tasks = table_at(_loaded(folder, given.get("options")), "__data__", "_task_options")
    options = {name: table_at(of_tasks, "create_experiment", "__data__").get(name) for name in _OPTIONS}
    was_fitted = table_at(of_tasks, "analysis_workflow", "__data__").get("do_fitting") is not False
    protocol = str(workflow.start.get("workflow") or "workflow")
    # The second excited state's lifetime is not the qubit's.
    if options.get("transition") == "ef" or any(name.startswith("ef_") for q in fits for name in table_at(fits, q)):
        protocol += "_ef"
    has_crashed = any(event.get("event") in ("error", "task_error") for event in workflow.events)
    chosen = settings_of({name: (value, "") for name, value in options.items()})
    for each in attribute(qubits or fits, list(loaders)):
        fit = table_at(_loaded(folder, fits.get(each.title)))
        place = qubits.index(each.title) if each.title in qubits else None
        yield SavedMeasurement(
            protocol=protocol,
            finished_at=moment_in(workflow.end.get("time"), folder / _LOG),
            views=partial(_views, each, loaders),
            target=each.target,
            title=each.title,
            has_failed=not fit and (has_crashed or (was_fitted and each.title in fits)),
            settings=_settings(folder, given, place, len(qubits)) | chosen,
            fitted=fitted_values({name: _with_error(value) for name, value in fit.items()}, _MEANINGS),
        )


def _with_error(value: Any) -> tuple[Any, Any]:
    return (value.get("value"), value.get("std_dev")) if isinstance(value, dict) else (value, None)


def _files(entry: Any) -> list[str]:
    names = (table_at(item).get("filename") for item in (entry if isinstance(entry, list) else []))
    return [name for name in names if isinstance(name, str)]


def _loaded(folder: Path, entry: Any) -> Any:
    """The log holds a small value itself, and names a file for any other."""
    match _files(entry):
        case [name] if name.endswith(".json"):
            return read_json(folder, name)
    return entry


def _uids(qubits: Any, depth: int = 0) -> Iterator[str]:
    """Of names, or of the saved objects."""
    if isinstance(qubits, str):
        yield qubits
    elif depth < limits.NESTING and isinstance(qubits, dict):
        yield from _uids(qubits.get("uid", qubits.get("__data__")), depth + 1)
    elif depth < limits.NESTING and isinstance(qubits, list):
        for qubit in qubits:
            yield from _uids(qubit, depth + 1)


def _figures(folder: Path, workflow: _Workflow) -> dict[str, ImageLoader]:
    """By the artifact's name, with raw data last. A file's own name may have gained a `-1`."""
    loaders = {}
    for event in workflow.events:
        files = [name for name in _files(event.get("artifact_files")) if name.lower().endswith(FIGURE_SUFFIXES)]
        if files and event.get("artifact_type") == "Figure":
            loaders[str(event.get("artifact_name"))] = figure_loader(folder, files[0])
    return dict(sorted(loaders.items(), key=lambda item: item[0].lower().startswith("raw_data")))


def _views(figures: TargetFigures, loaders: dict[str, ImageLoader]) -> list[View]:
    return [View(loaders[name], name in figures.shared) for name in (*figures.own, *figures.shared)]


def _settings(folder: Path, given: dict[str, Any], place: int | None, qubits: int) -> dict[str, Any]:
    """An input has one entry for each qubit, unless there is only one."""
    settings = {}
    for name, unit in (_SWEEPS | _SETTINGS).items():
        if (values := _numbers(folder, given.get(name))) is None:
            continue
        if values.ndim == (2 if name in _SWEEPS else 1):
            if place is None or len(values) != qubits:
                continue
            values = values[place]
        if name in _SWEEPS and values.ndim == 1 and (sweep := sweep_of(values, unit)):
            settings[name] = sweep
        elif values.ndim == 0:
            settings |= settings_of({name: (values.item(), unit)})
    return settings


def _numbers(folder: Path, entry: Any) -> "np.ndarray[Any, Any] | None":
    match _files(entry):
        case [name] if name.endswith(".npy"):
            try:
                # Mapping checks the header against the file's size, and refuses a pickle.
                entry = np.load(inside(folder, name), mmap_mode="r")
            except (OSError, ValueError, EOFError) as error:
                if "Python objects" in str(error):
                    return None
                raise damaged(folder / name, "is cut short, or is not a NumPy array") from error
        case _:
            entry = _loaded(folder, entry)
    with suppress(ValueError):
        values = np.asarray(entry)
        if values.dtype.kind in "fiu" and values.size <= limits.LAB_FILE_VALUES:
            return values
    return None


LABONEQ = Framework(
    "laboneq", "LabOne Q", "such as 20260912/20260912T101500-ramsey, with a log.jsonl", _experiments_in, _TASKS
)
