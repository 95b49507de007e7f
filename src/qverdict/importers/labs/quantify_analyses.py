"""Quantify's folders: one for each dataset, with one inside it for each analysis."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from qverdict.core import limits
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
    sweep_of,
)
from qverdict.importers.labs.saved_files import (
    damaged,
    figure_loader,
    inside,
    moment_in,
    read_table,
)
from qverdict.results.adding.figure_files import FIGURE_SUFFIXES

_EXPERIMENT = re.compile(r"(?P<tuid>([0-9]{8})-([0-9]{6})-([0-9]{3})-[0-9a-f]{6})(?:[- ](?P<name>.*))?", re.DOTALL)
_ANALYSIS = re.compile(r"analysis[_ ](.+)")
_SECOND_TRANSITION = re.compile(r"(?<![^\W_])(?:e-?f|f12)(?![^\W_])", re.IGNORECASE)
_QUANTITIES, _DATASET, _FIGURES = "quantities_of_interest.json", "dataset.hdf5", "figs_mpl"
# The sample's task looks for a dip, which only this of the resonator's three figures shows.
_WORTH_JUDGING = ("S21-MagnPhase",)
_MOST_SWEEPS = 4
# By name alone, since a lab's own analyses derive from these and keep to SI.
_MEANINGS = {
    "T1": T1,
    "T2*": T2_STAR,
    "t2_echo": T2_ECHO,
    "fitted_detuning": RAMSEY_FREQUENCY,
    "detuning": Meaning("detuning", "Hz", "MHz"),
    "qubit_frequency": QUBIT_FREQUENCY,
    "frequency_01": QUBIT_FREQUENCY,
    "fr": RESONATOR_FREQUENCY,
}
# RabiAnalysis sweeps the amplitude, and CheckRabi the length.
_TASKS = {
    "t1analysis": "CheckT1",
    "ramseyanalysis": "CheckRamsey",
    "echoanalysis": "CheckT2Echo",
    "qubitspectroscopyanalysis": "CheckQubitSpectroscopy",
    "resonatorspectroscopyanalysis": "CheckResonatorSpectroscopy",
}


def _experiments_in(folder: Path) -> list[Experiment] | None:
    if not (match := _EXPERIMENT.fullmatch(folder.name)):
        return None
    with os.scandir(folder) as entries:
        analyses = sorted(entry.name for entry in entries if _ANALYSIS.fullmatch(entry.name) and entry.is_dir())
    return [
        Experiment(f"{match['tuid']}/{name}", folder, partial(_read, folder, name, match)) for name in analyses or [""]
    ]


def _read(folder: Path, analysis: str, named: re.Match[str]) -> list[SavedMeasurement]:
    if not analysis:
        raise NothingToJudge("has no analysis, and so no figure")
    # It is saved after the figures.
    if not (folder / analysis / _QUANTITIES).exists():
        raise NothingToJudge(f"has not finished {analysis}")
    quantities = read_table(folder, f"{analysis}/{_QUANTITIES}")
    saved = {name: _with_error(value) for name, value in quantities.items()}
    title = named["name"] or ""
    views = [View(figure_loader(folder, f"{analysis}/{_FIGURES}/{name}")) for name in _figures(folder / analysis)]
    return [
        SavedMeasurement(
            protocol=_ANALYSIS.sub(r"\1", analysis) + ("_ef" if _SECOND_TRANSITION.search(title) else ""),
            finished_at=moment_in(f"{named[2]}T{named[3]}.{named[4]}", folder),
            views=lambda: views,
            title=title,
            has_failed=quantities.get("fit_success") in (False, "False"),
            settings=_sweeps(folder) if (folder / _DATASET).exists() else {},
            fitted=fitted_values(saved, _MEANINGS),
        )
    ]


def _with_error(value: Any) -> tuple[Any, Any]:
    return (value.get("nominal_value"), value.get("std_dev")) if isinstance(value, dict) else (value, None)


def _figures(analysis: Path) -> list[str]:
    """One file of each figure, an image where there is one."""
    files = [path for path in (analysis / _FIGURES).glob("[!.]*") if path.suffix.lower() in FIGURE_SUFFIXES]
    files.sort(
        key=lambda path: (path.stem not in _WORTH_JUDGING, path.stem, FIGURE_SUFFIXES.index(path.suffix.lower()))
    )
    first_of: dict[str, str] = {}
    for path in files:
        first_of.setdefault(path.stem, path.name)
    return list(first_of.values())


def _sweeps(folder: Path) -> dict[str, Any]:
    import h5py

    sweeps, path = {}, inside(folder, _DATASET)
    try:
        with h5py.File(path, "r", locking=False) as file:
            for axis in (f"x{number}" for number in range(_MOST_SWEEPS)):
                # HDF5 can keep an array in any other file of this machine.
                if not isinstance(file.get(axis, getlink=True), h5py.HardLink):
                    break
                points = file[axis]
                if points.external or points.is_virtual or points.size > limits.LAB_FILE_VALUES:
                    continue
                if points.dtype.kind in "fiu" and (sweep := sweep_of(points[()], _text(points.attrs.get("units")))):
                    name = _text(points.attrs.get("long_name")) or axis
                    sweeps[axis if name in sweeps else name] = sweep
    except (OSError, LookupError, RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise damaged(path, "is cut short, or is not HDF5") from error
    return sweeps


def _text(attribute: object) -> str:
    text = attribute.decode(errors="replace") if isinstance(attribute, bytes) else attribute
    return text[:80] if isinstance(text, str) else ""


QUANTIFY = Framework(
    "quantify", "Quantify", "such as 20260912/20260912-101500-357-70a986-T1 q0", _experiments_in, _TASKS
)
